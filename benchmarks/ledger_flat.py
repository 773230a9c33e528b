"""An invented ledger of a renter in Leeds, in GBP and EUR, for the questions in ledger_flat.tsv."""

import random
import re
from datetime import date, timedelta

TODAY = date(2026, 3, 12)
BANK, SAVER, EUROS = "Assets:Monzo:Current", "Assets:Marcus:EasyAccess", "Assets:Revolut:EUR"
CARD, CAR, STUDY = "Liabilities:Barclaycard", "Liabilities:Loans:Car", "Liabilities:Loans:Student"
# Day of the month, payee, narration, expense, least and most
MONTHLY = [
    (1, "Hartley Lettings", "Flat 4B", "Home:Rent", 925, 925),
    (2, "Leeds City Council", "", "Home:CouncilTax", 131, 131),
    (4, "Octopus Energy", "Gas and electric", "Bills:Energy", 70, 165),
    (6, "Yorkshire Water", "", "Bills:Water", 28, 36),
    (9, "Virgin Media", "", "Bills:Broadband", 38, 38),
    (10, "giffgaff", "Goodybag", "Bills:Phone", 10, 15),
    (13, "Disney+", "", "Leisure:Subscriptions", 7.99, 7.99),
    (17, "Audible", "", "Leisure:Subscriptions", 8.99, 8.99),
    (18, "The Depot", "Climbing pass", "Leisure:Sport", 44, 44),
    (20, "Admiral", "", "Car:Insurance", 58.3, 58.3),
    (21, "Shelter", "Standing order", "Giving:Donations", 12, 12),
    (23, "Adobe", "Creative Cloud", "Business:Software", 51.98, 51.98),
]
# Chance a day, payees, narrations, expense, least and most
CASUAL = [
    (0.22, "Tesco|TESCO EXPRESS|Aldi|Sainsbury's|M&S", "|Big shop|", "Food:Supermarket", 6, 85),
    (0.07, "Bundobust|Nando's|Wagamama", "|Date night|Lunch with Priya", "Food:Meals", 14, 70),
    (0.05, "Deliveroo|Just Eat", "Curry|Pizza|", "Food:Takeaway", 14, 38),
    (0.1, "Pret A Manger|Caffè Nero|Greggs", "|Flat white|Sandwich", "Food:Cafes", 2, 9),
    (0.07, "The Adelphi|Whitelock's", "|Pints|Quiz night", "Leisure:Pub", 6, 42),
    (0.06, "BP|Esso|Tesco", "", "Car:Petrol", 30, 62),
    (0.03, "NCP|RingGo", "", "Car:Parking", 2, 14),
    (0.005, "Kwik Fit", "MOT|Tyres|Brakes", "Car:Servicing", 45, 320),
    (0.04, "Trainline|Northern", "|To London|To York", "Transit:Rail", 8, 95),
    (0.02, "Amber Cars", "", "Transit:Taxi", 7, 24),
    (0.025, "Uniqlo|ASOS|M&S", "|Jumper|Trainers", "Clothes", 18, 110),
    (0.015, "Waterstones", "", "Leisure:Books", 8, 30),
    (0.012, "Ticketmaster|Vue", "", "Leisure:Events", 12, 90),
    (0.02, "Boots", "|Hay fever tablets", "Medical:Chemist", 3, 25),
    (0.005, "Bupa Dental", "Check-up|Filling", "Medical:Dentist", 60, 180),
    (0.015, "IKEA|Argos|John Lewis", "", "Home:Furnishings", 10, 160),
    (0.012, "John Lewis|Moonpig", "Mum's birthday|Christmas|", "Giving:Presents", 6, 80),
    (0.01, "Monzo", "ATM charge", "Fees:Bank", 1, 4),
]
TRIPS = [
    (date(2024, 6, 8), "lisbon-2024", "Ryanair", "Casa Alfama", "EUR"),
    (date(2025, 2, 14), "berlin-conf", "Jet2", "Motel One", "EUR"),
    (date(2025, 8, 22), "cornwall", "CrossCountry", "Seaview Cottage", "GBP"),
]
ONCE = """
2023-12-31 * "Brought forward"
  Assets:Monzo:Current 4200.00 GBP
  Assets:Marcus:EasyAccess 6500.00 GBP
  Assets:Revolut:EUR 2400.00 EUR
  Liabilities:Loans:Student -21400.00 GBP
  Equity:Start
2024-03-15 * "Arnold Clark" "Used Fiesta"
  Assets:Vehicle 8900.00 GBP
  Liabilities:Loans:Car -7500.00 GBP
  Assets:Monzo:Current
2024-10-05 * "Apple" "MacBook Air"
  Expenses:Business:Equipment 1299.00 GBP
  Liabilities:Barclaycard
2025-01-29 * "HMRC" "Self assessment"
  Expenses:Tax:SelfAssessment 812.40 GBP
  Assets:Monzo:Current
2025-03-03 * "ASOS" "Coat" ^coat
  Expenses:Clothes 140.00 GBP
  Liabilities:Barclaycard
2025-03-19 * "ASOS" "Returned coat" ^coat
  Expenses:Clothes -140.00 GBP
  Liabilities:Barclaycard
2025-04-12 * "Decathlon" "Bike"
  Expenses:Leisure:Sport 549.99 GBP
  Liabilities:Barclaycard
2025-05-20 * "Trainline" "Delay repay refund"
  Expenses:Transit:Rail -31.50 GBP
  Assets:Monzo:Current
2025-06-02 * "Tom" "Lent for his deposit"
  Assets:Receivable:Tom 600.00 GBP
  Assets:Monzo:Current
2025-09-01 * "Tom" "Paid some back"
  Assets:Receivable:Tom -250.00 GBP
  Assets:Monzo:Current
2025-10-09 * "Vanguard" "Sell VWRL"
  Assets:ISA:VWRL -3 VWRL {100.00 GBP} @ 121.00 GBP
  Assets:ISA:Cash 363.00 GBP
  Income:CapitalGains
2025-11-07 * "Specsavers" "New glasses"
  Expenses:Medical:Optician 169.00 GBP
  Assets:Monzo:Current
2025-12-19 * "Northgate Studio" "Christmas bonus"
  Income:Northgate:Bonus -1500.00 GBP
  Assets:Monzo:Current
2026-01-28 * "HMRC" "Self assessment"
  Expenses:Tax:SelfAssessment 1044.10 GBP
  Assets:Monzo:Current
"""


def write_flat(path):
    rng, lines, owed = random.Random(11), [ONCE], 0.0

    def post(payee, narration, rest, *legs, tag=""):
        nonlocal owed
        lines.append(f'{day} * "{payee}" "{narration}" {tag}')
        for account, number, *unit in legs:
            lines.append(f"  {account} {number:.2f} {unit[0] if unit else 'GBP'}")
            owed += round(number, 2) * (rest == CARD)
        lines.append(f"  {rest}")

    for day in (date(2024, 1, 1) + timedelta(n) for n in range(800)):
        months = 12 * (day.year - 2024) + day.month - 1
        for when, payee, narration, expense, low, high in MONTHLY:
            if day.day == when:
                rise = 50 * (expense == "Home:Rent" and day >= date(2025, 7, 1))
                post(payee, narration, BANK, (f"Expenses:{expense}", rng.uniform(low, high) + rise))
        for chance, payees, narrations, expense, low, high in CASUAL:
            if rng.random() < chance:
                names = (rng.choice(texts.split("|")) for texts in (payees, narrations))
                leg = f"Expenses:{expense}", rng.uniform(low, high)
                post(*names, rng.choice([BANK, CARD]), leg)
        if day.day == 28:
            gross = 3800 + 170 * (day.year - 2024)
            shares = {"Expenses:Tax:PAYE": 0.14, "Expenses:Tax:NationalInsurance": 0.055}
            shares |= {"Assets:Pension:Nest": 0.05, STUDY: 0.03, "Income:Northgate:Wages": -1}
            post("Northgate Studio", "Payslip", BANK, *((a, gross * s) for a, s in shares.items()))
            post("Marcus", "", SAVER, ("Income:SavingsInterest", -rng.uniform(20, 34)))
            post("", "Put aside", BANK, (SAVER, rng.choice([100, 150, 250])))
            post("Barclaycard", "Direct debit", BANK, (CARD, owed))
            owed = 0.0
        if day.day == 15 and day > date(2024, 4, 1):
            interest = 48 - 0.9 * months
            legs = (CAR, 189 - interest), ("Expenses:Car:LoanInterest", interest)
            post("Black Horse", "Car finance", BANK, *legs)
        if day.day == 7:
            price = 100 + months
            lines.append(f"{day} price VWRL {price:.2f} GBP\n{day} price EUR 0.85 GBP")
            if months % 2 == 0:
                post("Vanguard", "", BANK, ("Assets:ISA:VWRL", 3, f"VWRL {{{price:.2f} GBP}}"))
            if day.month % 3 == 0:
                post("Vanguard", "", "Assets:ISA:Cash", ("Income:Dividends", -rng.uniform(3, 22)))
            if day.month % 4 == 2:
                fee = "Income:SideWork", -rng.uniform(300, 900), "EUR"
                post("Kranz GmbH", "Logo invoice", EUROS, fee)
            if day.month % 3 == 1:
                post("Otley Brewery", "Labels", BANK, ("Income:SideWork", -rng.uniform(200, 700)))
        for start, tag, carrier, stay, unit in TRIPS:
            away, tag, source = (day - start).days, f"#{tag}", EUROS if unit == "EUR" else CARD
            if away == -30:
                leg = "Expenses:Holidays:Fares", rng.uniform(90, 260)
                post(carrier, "", CARD, leg, tag=tag)
            if away == 0:
                leg = "Expenses:Holidays:Accommodation", rng.uniform(300, 700), unit
                post(stay, "", source, leg, tag=tag)
            if 0 <= away < 4:
                leg = "Expenses:Food:Meals", rng.uniform(20, 70), unit
                post("Bistro", "", source, leg, tag=tag)
    text = "\n".join(lines) + "\n"
    accounts = sorted(set(re.findall(r"^  (\S+)", text, re.MULTILINE)))
    opened = "".join(f"2023-12-31 open {account}\n" for account in accounts)
    path.write_text(f'option "operating_currency" "GBP"\n{opened}{text}', encoding="utf-8")
    return path
