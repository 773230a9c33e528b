"""An invented ledger of a family in Ottawa, in CAD and USD, for ledger_family.tsv."""

import random
from datetime import date, timedelta

START, TODAY = date(2023, 1, 1), date(2025, 10, 17)
BANK, SAVER = "Assets:CA:Tangerine:Chequing", "Assets:CA:EQ:Savings"
VISA, AMEX = "Liabilities:Cards:Visa", "Liabilities:Cards:Amex"
MORTGAGE, BROKER = "Liabilities:Mortgage", "Assets:CA:Questrade:TFSA"
# Day of the month, payee, narration, expense, least and most
MONTHLY = [
    (3, "Hydro Ottawa", "", "House:Utilities:Electricity", 80, 190),
    (5, "Enbridge", "", "House:Utilities:Gas", 35, 210),
    (8, "TekSavvy", "Cable 100", "House:Utilities:Internet", 62.15, 62.15),
    (9, "Koodo", "Two lines", "Mobile", 88, 97),
    (11, "Little Acorns", "Daycare for Milo", "Kids:Childcare", 478, 478),
    (12, "Netflix", "", "Fun:Streaming", 18.63, 18.63),
    (14, "Spotify", "Family plan", "Fun:Streaming", 19.2, 19.2),
    (16, "GoodLife Fitness", "Membership", "Health:Gym", 56.5, 56.5),
    (19, "Intact", "Auto policy", "Insurance:Auto", 121.4, 121.4),
    (19, "Intact", "Home policy", "Insurance:Home", 84.75, 84.75),
    (24, "Ottawa Food Bank", "Monthly gift", "Charity", 25, 25),
]
# Chance a day, payees, narrations, expense, least and most
CASUAL = [
    (0.25, "Loblaws|Farm Boy|Costco|Metro", "||Weekly shop", "Food:Groceries", 14, 240),
    (0.08, "Shawarma Palace|Pho Thu Do|Swiss Chalet", "|Dinner|Lunch", "Food:Dining", 18, 95),
    (0.12, "Tim Hortons|Bridgehead", "|Latte", "Food:Coffee", 2, 11),
    (0.03, "LCBO", "Wine|Beer|", "Food:Alcohol", 15, 80),
    (0.08, "Petro-Canada|Esso|Costco", "|Fill up", "Auto:Fuel", 35, 85),
    (0.01, "Midas", "Oil change|Brakes|Winter tires", "Auto:Maintenance", 70, 780),
    (0.03, "Impark", "", "Auto:Parking", 4, 22),
    (0.02, "Uber", "Ride home", "Transport:Taxi", 11, 42),
    (0.03, "Shoppers Drug Mart", "Prescription|", "Health:Pharmacy", 8, 60),
    (0.008, "Glebe Dental", "Cleaning|Filling", "Health:Dental", 140, 390),
    (0.03, "Pet Valu", "Kibble|Litter", "Pets:Supplies", 20, 90),
    (0.006, "Alta Vista Animal Hospital", "Shots|Checkup", "Pets:Vet", 90, 420),
    (0.03, "Old Navy|Winners|Amazon", "", "Clothing", 20, 140),
    (0.03, "Amazon|Canadian Tire|Home Depot", "", "House:Supplies", 9, 160),
    (0.02, "Mastermind|Amazon", "Lego|Puzzle|", "Kids:Toys", 12, 70),
    (0.015, "Cineplex", "", "Fun:Movies", 28, 64),
]
# Day, payee, narration and tag, expense, amount
ONCE = [
    ("2023-05-20", "Leon's", '"Sofa"', "House:Furniture", 1849.99),
    ("2023-11-24", "Best Buy", '"Dishwasher"', "House:Appliances", 902.87),
    ("2023-12-02", "Best Buy", '"Refund, price match"', "House:Appliances", -113),
    ("2024-02-10", "Air Canada", '"YOW to YHZ" #halifax-2024', "Travel:Airfare", 1310.44),
    ("2024-07-06", "Lord Nelson", '"5 nights" #halifax-2024', "Travel:Lodging", 1188.2),
    ("2024-07-07", "The Bicycle Thief", '"Dinner" #halifax-2024', "Food:Dining", 164.3),
    ("2024-07-09", "Enterprise", '"Rental car" #halifax-2024', "Travel:CarRental", 402.18),
    ("2024-09-14", "Home Depot", '"Tiles" #bathroom-reno', "House:Repairs", 1422.6),
    ("2024-10-05", "Dupont Plumbing", '"Labour" #bathroom-reno', "House:Repairs", 3955),
    ("2025-01-22", "Dupont Plumbing", '"Frozen pipe"', "House:Repairs", 339),
    ("2025-03-08", "Porter", '"YOW to MCO" #florida-2025', "Travel:Airfare", 1720.8),
    ("2025-03-10", "Hilton", '"Orlando" #florida-2025', "Travel:Lodging", 1533.07),
    ("2025-03-11", "Disney World", '"Tickets" #florida-2025', "Fun:Outings", 896.52),
    ("2025-06-03", "Apple", '"iPad"', "Electronics", 676.87),
    ("2025-08-19", "City of Ottawa", '"Speeding ticket"', "Auto:Fines", 95),
]


def entries(rng):
    """(day, payee, narration and tag, [(account, amount as text)])"""
    owed, price = 412_000, 24.0
    opening = [(BANK, 9000), (SAVER, 14_000), (MORTGAGE, -owed), ("Assets:Property:House", 640_000)]
    yield START, "", '"Opening balances"', [*opening, ("Equity:Opening", "")]
    yield START, "", '"Opening"', [("Assets:US:Wise", "850.00 USD"), ("Equity:Opening", "")]
    for day, payee, text, expense, amount in ONCE:
        yield date.fromisoformat(day), payee, text, [(f"Expenses:{expense}", amount), (AMEX, "")]
    for day in (START + timedelta(n) for n in range((TODAY - START).days)):
        for when, payee, text, expense, *span in MONTHLY:
            if day.day == when:
                amount = rng.uniform(*span)
                yield day, payee, f'"{text}"', [(f"Expenses:{expense}", amount), (BANK, "")]
        for chance, payees, texts, expense, *span in CASUAL:
            if rng.random() < chance:
                payee, text = rng.choice(payees.split("|")), rng.choice(texts.split("|"))
                legs = [(f"Expenses:{expense}", rng.uniform(*span)), (rng.choice([VISA, AMEX]), "")]
                yield day, payee, f'"{text}"', legs
        if day.day in (15, 28):
            gross = 5200 + 180 * (day.year - 2023)
            taken = {"IncomeTax": 0.22, "CPP": 0.04, "EI": 0.011}
            legs = [(f"Expenses:Taxes:{name}", gross * part) for name, part in taken.items()]
            yield day, "Kinaxis", '"Pay"', [("Income:Kinaxis:Salary", -gross), *legs, (BANK, "")]
        if day.day == 1:
            owed -= 2310 - (interest := round(owed * 0.0035, 2))
            legs = [(BANK, -2310), ("Expenses:House:MortgageInterest", interest), (MORTGAGE, "")]
            yield day, "First National", '"Mortgage"', legs
            yield day, "", '"Rainy day fund"', [(SAVER, 250), (BANK, "")]
            yield day, "EQ Bank", '""', [(SAVER, rng.uniform(25, 50)), ("Income:Interest", "")]
        if day.day == 20:
            yield day, "CRA", '"CCB"', [(BANK, 212.5), ("Income:ChildBenefit", "")]
            price = round(price * rng.uniform(0.98, 1.04), 2)
            yield (
                day,
                "",
                '"Buy XEQT"',
                [(f"{BROKER}:XEQT", f"10 XEQT {{{price} CAD}}"), (BANK, "")],
            )
        for card in (VISA, AMEX) if day.day == 26 else ():
            yield day, "", '"Card payment"', [(card, 1000 if card == VISA else 1450), (BANK, "")]
        if day.day == 27 and day.month % 3 == 0:
            legs = [(f"{BROKER}:Cash", rng.uniform(8, 40)), ("Income:Dividends", "")]
            yield day, "Questrade", '"XEQT distribution"', legs
            legs = [("Expenses:Taxes:Property", 1290), (BANK, "")]
            yield day, "City of Ottawa", '"Instalment"', legs
        if (day.month, day.day) == (12, 18):
            legs = [(BANK, rng.uniform(2000, 4000)), ("Income:Kinaxis:Bonus", "")]
            yield day, "Kinaxis", '"Year end"', legs
        if rng.random() < 0.01:
            legs = [(BANK, rng.randrange(3, 12) * 100), ("Income:Freelance", "")]
            yield day, rng.choice(["Maple Labs", "Rideau Press"]), '"Invoice"', legs


def write_family(path):
    lines, accounts = ['option "operating_currency" "CAD"'], set()
    for day, payee, text, legs in sorted(entries(random.Random(7)), key=lambda entry: entry[0]):
        lines.append(f'{day} * "{payee}" {text}' if payee else f"{day} * {text}")
        for account, amount in legs:
            accounts.add(account)
            lines.append(
                f"  {account} {amount if isinstance(amount, str) else f'{amount:.2f} CAD'}"
            )
    lines += [f"{START} open {account}" for account in sorted(accounts)]
    lines += ["2025-06-30 price XEQT 35.10 CAD", "2025-10-10 price XEQT 38.42 CAD"]
    lines += ["2025-10-10 price USD 1.40 CAD"]
    path.write_text("\n".join(lines) + "\n")
    return path
