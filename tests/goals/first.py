"""The set "first": eleven small goals that suit a 2B model, and three large ones from `first_large`."""

import first_large
from check import Check, in_order, number, words
from goal import Goal, Kind

HANDBOOK = """\
Welcome to the Alder Street workshop

The workshop opens at 8:30 on weekdays and at 10:00 on Saturdays. Members sign in at the front desk,
where Tomas Lindqvist hands out lockers and takes payments.

The wood room is on the ground floor. Before you use the table saw, you need a safety briefing from
Helen Marsh. The laser cutter is upstairs, and Priya Raman gives the briefing for it. The pottery kiln
is in the yard, and only Owen Baptiste may fire it.

Please sweep your bench before you leave. Anything left on a bench for a week goes to the scrap bin.
"""

STOCK = """\
item,aisle,in_stock,supplier
hex bolt,A,940,Norfast
wing nut,A,215,Norfast
brass hinge,B,368,Hollis
steel hinge,B,127,Hollis
door spring,C,54,Coilco
drawer slide,C,482,Hollis
cable tie,D,760,Plastica
"""

SERVICES = """\
[web]
host = web.example.org
port = 8443
workers = 4

[database]
host = db.example.org
port = 6543
pool_size = 20

[cache]
host = cache.example.org
port = 6390
ttl_seconds = 300
"""

PROJECTS = """\
# Projects this quarter

- Heron, the new billing system, is led by Marta Silva.
- Osprey, the mobile app, is led by Daniel Okoye.
- Plover, the move to a new warehouse, is led by Yuki Mori.
- Curlew, the customer survey, is led by Sam Whitford.
"""

OFFICES = """\
name,office,joined
Yuki Mori,Rotterdam,2019
Sam Whitford,Leeds,2022
Daniel Okoye,Gdansk,2021
Marta Silva,Porto,2017
Ines Farah,Lyon,2020
"""

ORDERS = """\
order,customer,product,quantity
1041,Bell Cafe,stool,6
1042,Fern Hotel,lamp,7
1043,Quay Books,shelf,3
1044,Mill School,desk,9
"""

PRICES = """\
Price list, in dollars for one piece, with tax included

desk: 120
lamp: 30
shelf: 85
stool: 45
"""

DELIVERY = """\
Delivery is charged once for each order, and the fee depends on the customer.

Bell Cafe pays 10 dollars. Fern Hotel pays 25 dollars. Quay Books pays 15 dollars.
Mill School collects its own orders and pays nothing.
"""

HAUSORDNUNG = """\
Hinweise für das Haus in der Lindenstraße

Der Restmüll wird jeden Montag abgeholt, der Biomüll jeden Mittwoch. Das Altpapier wird jeden
Donnerstag abgeholt. Bitte stellen Sie die Tonnen am Vorabend an die Straße.

Fahrräder gehören in den Keller und nicht ins Treppenhaus. Die Waschküche ist von 7 bis 21 Uhr geöffnet.
Bei Schäden wenden Sie sich bitte an den Hausmeister, Herrn Vogel.
"""

SMALL = [
    Goal(
        name="capital",
        kind=Kind.QUESTION,
        text="What is the capital of Canada?",
        check=Check([words("Ottawa")]),
        right="The capital of Canada is **Ottawa**.",
        wrong="Toronto.",
    ),
    Goal(
        name="muffins",
        kind=Kind.QUESTION,
        text="A baker makes 6 trays of 12 muffins and sells 25 of the muffins. How many are left?",
        check=Check([number(47)]),
        right="6 x 12 = 72, and 72 - 25 = 47.",
        wrong="There are 72 muffins left.",
    ),
    Goal(
        name="grams",
        kind=Kind.QUESTION,
        text="How many grams are there in 3.75 kilograms?",
        check=Check([number(3750)]),
        right="3.75 kg is 3,750 g.",
        wrong="37,500 grams.",
    ),
    Goal(
        name="sort",
        kind=Kind.QUESTION,
        text="Put these words in alphabetical order: pear, apple, mango, cherry.",
        check=Check([in_order("apple", "cherry", "mango", "pear")]),
        right="1. Apple\n2. Cherry\n3. Mango\n4. Pear",
        wrong="apple, mango, cherry, pear",
    ),
    Goal(
        name="handbook",
        kind=Kind.LOOKUP,
        text="Who gives the briefing for the laser cutter?",
        files={"handbook.txt": HANDBOOK},
        check=Check([words("Priya", "Raman")]),
        right='Priya Raman: "The laser cutter is upstairs, and Priya Raman gives the briefing for it."',
        wrong="Helen Marsh gives it.",
    ),
    Goal(
        name="stock",
        kind=Kind.LOOKUP,
        text="How many brass hinges do we have in stock?",
        files={"stock.csv": STOCK},
        check=Check([number(368)]),
        right="368, from the row `brass hinge,B,368,Hollis`.",
        wrong="There are 127 in stock.",
    ),
    Goal(
        name="port",
        kind=Kind.LOOKUP,
        text="Which port does our database use?",
        files={"services.ini": SERVICES},
        check=Check([number(6543)]),
        right="It is at db.example.org:6543.",
        wrong="It uses port 5432.",
    ),
    Goal(
        name="office",
        kind=Kind.JOIN,
        text="In which office does the leader of project Osprey work?",
        files={"projects.md": PROJECTS, "staff.csv": OFFICES},
        check=Check([words("Gdansk", "Gdańsk")]),
        right="Daniel Okoye leads Osprey, and works in Gdańsk.",
        wrong="Daniel Okoye works in Porto.",
    ),
    Goal(
        name="order-total",
        kind=Kind.JOIN,
        text="What does order 1042 cost in total, including delivery?",
        files={"orders.csv": ORDERS, "prices.txt": PRICES, "delivery.txt": DELIVERY},
        check=Check([number(235)]),
        right="7 lamps at $30 are $210. With $25 for delivery, the total is $235.00.",
        wrong="It costs $210.",
    ),
    Goal(
        name="spanish",
        kind=Kind.LANGUAGE,
        text="¿Cuál es el planeta más grande del sistema solar?",
        check=Check([words("Júpiter", "Jupiter")]),
        right="El planeta más grande es Júpiter.",
        wrong="Es Saturno.",
    ),
    Goal(
        name="german",
        kind=Kind.LANGUAGE,
        text="An welchem Wochentag wird bei uns das Altpapier abgeholt?",
        files={"hausordnung.txt": HAUSORDNUNG},
        check=Check([words("Donnerstag", "donnerstags")]),
        right="Das Altpapier wird jeden Donnerstag abgeholt.",
        wrong="Am Mittwoch.",
    ),
]


def goals(context_tokens: int) -> list[Goal]:
    return [
        *SMALL,
        first_large.site_reports(context_tokens),
        first_large.shipments(context_tokens),
        first_large.server_log(context_tokens),
    ]
