"""An invented household's ledger, 2023 to mid-2025, for the questions in ledger_household.tsv."""

import random
from datetime import date, timedelta

TODAY = date(2025, 6, 18)
BANK, SAVINGS, BROKER = "Assets:Ally:Checking", "Assets:Ally:Savings", "Assets:Fidelity"
AMEX, VISA, LOAN = "Liabilities:Amex:Blue", "Liabilities:Citi:Visa", "Liabilities:Mortgage"
# Day of the month, payee, narration, expense, least and most, paid from
MONTHLY = [
    (3, "PG&E", "", "Utilities:Electric", 60, 190, BANK),
    (5, "City of Fresno", "Water and sewer", "Utilities:Water", 35, 70, BANK),
    (8, "Comcast", "", "Utilities:Internet", 79.99, 79.99, VISA),
    (11, "T-Mobile", "Family plan", "Utilities:Mobile", 88, 99, VISA),
    (12, "Netflix", "", "Subscriptions:Streaming", 15.49, 15.49, AMEX),
    (14, "Spotify", "", "Subscriptions:Streaming", 10.99, 10.99, AMEX),
    (16, "Planet Fitness", "Membership", "Health:Gym", 24.99, 24.99, AMEX),
    (19, "Geico", "", "Auto:Insurance", 112.4, 112.4, BANK),
    (2, "Little Sprouts", "Daycare", "Kids:Childcare", 900, 980, BANK),
    (22, "Red Cross", "Monthly gift", "Charity", 25, 25, VISA),
]
# Chance a day, payees, narrations, expense, least and most
CASUAL = [
    (0.2, "Trader Joe's|Safeway|Costco", "|Weekly shop", "Food:Groceries", 20, 180),
    (
        0.15,
        "Chipotle|Olive Garden|Sushi Zen",
        "|Lunch|Dinner|Dinner with Sam",
        "Food:Dining",
        12,
        95,
    ),
    (0.15, "Starbucks|Peet's Coffee", "|Latte", "Food:Coffee", 3, 9),
    (0.1, "Shell|SHELL #4471|Chevron|Costco", "||Fill up", "Auto:Fuel", 30, 70),
    (0.01, "Jiffy Lube", "Oil change|Tire rotation", "Auto:Maintenance", 40, 120),
    (0.04, "Uber|Lyft", "", "Transport:Rideshare", 9, 45),
    (0.02, "Uber Eats", "", "Food:Dining", 20, 55),
    (0.03, "Chewy|Petco", "Kibble|Litter", "Pets:Supplies", 20, 80),
    (0.006, "Oak Animal Hospital", "Checkup|Shots", "Pets:Vet", 80, 400),
    (0.03, "CVS|Walgreens", "|Prescription", "Health:Pharmacy", 5, 60),
    (0.005, "Dr. Patel", "Cleaning", "Health:Dental", 90, 220),
    (0.03, "Target|Old Navy|Amazon", "", "Shopping:Clothing", 15, 120),
    (0.03, "Amazon|Target", "", "Shopping:Household", 8, 90),
    (0.015, "Amazon|Barnes & Noble", "", "Shopping:Books", 9, 40),
    (0.015, "Home Depot", "Paint|Lumber|", "House:Repairs", 15, 300),
    (0.015, "AMC Theatres", "Movie night", "Entertainment", 20, 60),
    (0.012, "Etsy|Amazon", "Birthday present|", "Gifts", 20, 90),
    (0.015, "Great Clips", "", "Personal:Haircut", 18, 30),
]
ONCE = """
2022-12-31 * "Opening balances"
  Assets:Ally:Checking 9000.00 USD
  Assets:Ally:Savings 12000.00 USD
  Assets:Wallet 150.00 USD
  Liabilities:Mortgage -280000.00 USD
  Equity:Opening
2023-11-24 * "Best Buy" "New laptop"
  Expenses:Shopping:Electronics 1249.00 USD
  Liabilities:Citi:Visa
2024-08-09 * "Best Buy" "Headphones"
  Expenses:Shopping:Electronics 199.99 USD
  Liabilities:Citi:Visa
2024-03-02 * "IKEA" "Sofa"
  Expenses:House:Furniture 899.00 USD
  Liabilities:Amex:Blue
2024-10-15 * "Rapid Rooter" "Plumber, kitchen leak"
  Expenses:House:Repairs 385.00 USD
  Assets:Ally:Checking
2024-05-06 * "Amazon" "Returned jacket"
  Expenses:Shopping:Clothing -64.20 USD
  Liabilities:Amex:Blue
2024-12-20 * "Initech" "Year-end bonus"
  Income:Initech:Bonus -5000.00 USD
  Expenses:Taxes:Federal 1100.00 USD
  Assets:Ally:Checking
2024-07-30 * "Ally" "Wire fee"
  Expenses:Bank:Fees 20.00 USD
  Assets:Ally:Checking
2020-01-01 commodity VTI
  name: "Vanguard Total Stock Market ETF"
"""
TRIPS = [
    (date(2023, 7, 8), "hawaii-2023", "Alaska Airlines", "Hilton", "USD"),
    (date(2024, 9, 12), "portugal-2024", "TAP Air", "Casa Alfama", "EUR"),
    (date(2025, 2, 14), "ski-trip-tahoe", "Southwest", "Airbnb", "USD"),
]


def write_household(path):
    rng, owed = random.Random(16), {AMEX: 0.0, VISA: 0.0}
    lines = ['option "operating_currency" "USD"', 'plugin "beancount.plugins.auto_accounts"', ONCE]

    def post(payee, narration, rest, *legs, tag=""):
        lines.append(f'{day} * "{payee}" "{narration}" {tag}')
        for account, number, *unit in legs:
            lines.append(f"  {account} {number:.2f} {unit[0] if unit else 'USD'}")
            if rest in owed:
                owed[rest] += number
        lines.append(f"  {rest}")

    for day in (date(2023, 1, 1) + timedelta(n) for n in range(899)):
        for when, payee, narration, expense, low, high, source in MONTHLY:
            if day.day == when:
                post(payee, narration, source, (f"Expenses:{expense}", rng.uniform(low, high)))
        for chance, payees, narrations, expense, low, high in CASUAL:
            if rng.random() < chance:
                names = (rng.choice(texts.split("|")) for texts in (payees, narrations))
                leg = f"Expenses:{expense}", rng.uniform(low, high)
                post(*names, rng.choice([AMEX, VISA]), leg)
        if day.day in (10, 25):
            gross = 3900 + 150 * (day.year - 2023)
            shares = {"Expenses:Taxes:Federal": 0.13, "Expenses:Taxes:State": 0.045}
            shares |= {"Expenses:Taxes:FICA": 0.0765, "Assets:Retirement:401k": 0.06}
            shares |= {"Expenses:Health:Insurance": 0.03, "Income:Initech:Salary": -1}
            post("Initech", "Payroll", BANK, *((a, gross * s) for a, s in shares.items()))
        if day.day == 1:
            interest = 930 - 1.7 * (12 * (day.year - 2023) + day.month)
            legs = (LOAN, 1480 - interest), ("Expenses:House:MortgageInterest", interest)
            post("Rocket Mortgage", "", BANK, *legs)
            post("Ally", "Interest", SAVINGS, ("Income:Interest", -rng.uniform(35, 60)))
        if day.day == 26:
            post("", "Transfer to savings", BANK, (SAVINGS, rng.choice([200, 300, 500])))
            for card, payee in ((AMEX, "American Express"), (VISA, "Citi")):
                post(payee, "Autopay", BANK, (card, owed[card]))
                owed[card] = 0.0
        if day.day == 15:
            price = 190 + 3.1 * (12 * (day.year - 2023) + day.month) + rng.randrange(9)
            lines.append(f"{day} price VTI {price:.2f} USD")
            if day.month % 3 == 0:
                post("Fidelity", "Buy VTI", BANK, (f"{BROKER}:VTI", 2, f"VTI {{{price:.2f} USD}}"))
                dividend = "Income:Fidelity:Dividends", -rng.uniform(5, 30)
                post("Fidelity", "Dividend", f"{BROKER}:Cash", dividend)
            if day.month % 4 == 1:
                post("Hooli", "Website work", BANK, ("Income:Freelance", -rng.uniform(400, 1500)))
            if day.month in (4, 11):
                post("Fresno County", "", BANK, ("Expenses:Taxes:Property", 1710 + day.year % 9))
        for start, tag, airline, hotel, unit in TRIPS:
            away, tag = (day - start).days, f"#{tag}"
            if away == -40:
                post(
                    airline, "", VISA, ("Expenses:Travel:Airfare", rng.uniform(400, 1900)), tag=tag
                )
            if away == 0:
                post(hotel, "", VISA, ("Expenses:Travel:Lodging", rng.uniform(600, 1500)), tag=tag)
            if 0 <= away < 5:
                leg = "Expenses:Food:Dining", rng.uniform(30, 110), unit
                post("Local cafe", "", AMEX if unit == "USD" else "Assets:Wise", leg, tag=tag)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path
