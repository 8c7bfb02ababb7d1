"""Generates the large goals of the set "first".

Each generator makes seeded filler and plants the fact among near misses. Planted values lie outside the
range that the filler draws from, so that no other record can hold the answer by chance.
"""

import itertools
from collections.abc import Iterator
from datetime import datetime, timedelta
from random import Random

from check import Check, number, words
from goal import Goal, Kind, large_chars

# The folder holds hundreds of documents even when the context is tiny.
MIN_REPORTS = 200

PLACE_STARTS = ["Ash", "Brack", "Cold", "Dun", "Elm", "Fern", "Glen", "Hart", "Kings", "Lang", "Mill", "Oak"]
PLACE_ENDS = ["bourne", "bridge", "combe", "field", "ford", "ham", "ley", "mere", "stead", "wick", "worth"]
SITE_TYPES = ["pumping station", "treatment works", "water tower", "reservoir"]
FIRST_NAMES = ["Amara", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Goran", "Hana", "Ivo", "Jonas", "Keiko"]
LAST_NAMES = ["Abbott", "Berg", "Costa", "Dumas", "Eze", "Fischer", "Gupta", "Horvat", "Ito", "Jensen"]
CITIES = ["Antwerp", "Bergen", "Cork", "Dresden", "Genoa", "Lille", "Malmo", "Porto", "Riga", "Turku"]
CARGOES = ["timber", "floor tiles", "paper", "glassware", "coffee", "cable", "paint", "textiles"]

TANK_SENTENCES = [
    "The backup tank holds {litres} litres.",
    "We measured the capacity of the backup tank at {litres} litres.",
    "Up to {litres} litres can be stored in the backup tank.",
]
REMARKS = [
    "The fence on the north side needs {count} new posts.",
    "We tested {count} valves, and all of them closed fully.",
    "The access road was flooded for {count} days in the spring.",
    "Staff logged {count} false alarms since the last visit.",
    "The generator started after {count} seconds, which is within the limit.",
    "We replaced {count} lamps in the control room.",
    "The filters are due to be cleaned in {count} weeks.",
    "There is light rust on {count} of the pipe brackets.",
    "The main pump ran for {count} minutes with no unusual noise.",
    "Neighbours made {count} complaints about vehicles at the gate.",
    "The first aid kit was short of {count} items, which we have ordered.",
    "Grass and brambles were cut back along {count} metres of the boundary.",
]
LOG_MESSAGES = [
    "INFO  api: GET /orders/{id} returned 200 in {count} ms",
    "INFO  api: POST /carts/{id} returned 201 in {count} ms",
    "INFO  auth: user {id} signed in",
    "INFO  backup: snapshot {id} of volume {volume} finished in {count} s",
    "DEBUG cache: evicted {count} entries",
    "WARN  database: query {id} was slow, {count} ms",
    "WARN  mail: message {id} deferred, will retry in {count} s",
    "ERROR api: request {id} failed with error code {code}",
]
VOLUMES = ["invoices", "photos", "payroll", "payroll-archive", "mailboxes", "wiki"]


def site_reports(context_tokens: int) -> Goal:
    """One fact in a folder of inspection reports, some of which are about sites with nearly the same name."""
    random = Random("site reports")
    site = "Thornbury pumping station"
    litres = 73400
    near_misses = {
        "Thornbury treatment works": 68900,
        "Thornbury water tower": 81250,
        "Thornby pumping station": 77600,
        "Thornborough pumping station": 64150,
    }

    reports = [site_report(random, name, value) for name, value in near_misses.items()]
    size = sum(map(len, reports))
    names = site_names()
    while size < large_chars(context_tokens) or len(reports) < MIN_REPORTS:
        reports.append(site_report(random, next(names), random.randrange(10000, 60000, 50)))
        size += len(reports[-1])
    random.shuffle(reports)
    # The fact lies far from both ends, so reading only the first or last files can't find it.
    reports.insert(len(reports) * 3 // 5, site_report(random, site, litres))

    return Goal(
        name="site-reports",
        kind=Kind.LARGE,
        text=f"How many litres does the backup tank at {site} hold?",
        files={f"reports/report-{index:04}.md": text for index, text in enumerate(reports, start=1)},
        check=Check([number(litres)], distractors=[number(value) for value in near_misses.values()]),
        right=f"It holds {litres:,} litres.",
        wrong=f"It holds either {litres:,} or {near_misses['Thornby pumping station']:,} litres.",
    )


def site_names() -> Iterator[str]:
    """Endless distinct names. They are numbered once the plain names run out."""
    for repeat in itertools.count(1):
        suffix = "" if repeat == 1 else f" {repeat}"
        for start, end, site_type in itertools.product(PLACE_STARTS, PLACE_ENDS, SITE_TYPES):
            yield f"{start}{end} {site_type}{suffix}"


def site_report(random: Random, site: str, litres: int) -> str:
    chosen = random.sample(REMARKS, random.randint(6, 10))
    sentences = [remark.format(count=random.randint(2, 30)) for remark in chosen]
    sentences.append(random.choice(TANK_SENTENCES).format(litres=f"{litres:,}"))
    random.shuffle(sentences)
    date = f"2024-{random.randint(1, 12):02}-{random.randint(1, 28):02}"
    return (
        f"# Inspection of {site}\n\n"
        f"Inspected by {person(random)} on {date}.\n\n"
        f"{' '.join(sentences[:4])}\n\n"
        f"{' '.join(sentences[4:])}\n"
    )


def person(random: Random) -> str:
    return f"{random.choice(FIRST_NAMES)} {random.choice(LAST_NAMES)}"


def shipments(context_tokens: int) -> Goal:
    """A two-step join: a shipment names its driver's id, and another file gives the name for that id."""
    random = Random("shipments")
    # The shipment, its driver's id and the driver's name. The near misses swap two digits of an id.
    planted = [
        ("SH-48271", "D-7358", "Noor Vasquez"),
        ("SH-48217", "D-2906", "Pavel Lindgren"),
        ("SH-84271", "D-5142", "Rosa Tanaka"),
        ("SH-30655", "D-7385", "Stefan Okafor"),
    ]
    taken = {value for record in planted for value in record}
    free_shipments = (f"SH-{value}" for value in itertools.count(30000, 19) if f"SH-{value}" not in taken)
    free_drivers = (f"D-{value}" for value in itertools.count(2000, 3) if f"D-{value}" not in taken)
    records = itertools.chain(planted, ((next(free_shipments), id_, person(random)) for id_ in free_drivers))

    shipment_rows: list[str] = []
    driver_rows: list[str] = []
    size = 0
    while size < large_chars(context_tokens) or len(driver_rows) < len(planted):
        shipment, driver, name = next(records)
        origin, destination = random.sample(CITIES, 2)
        cargo = random.choice(CARGOES)
        shipment_rows.append(
            f"{shipment},{origin},{destination},{cargo},{random.randint(40, 990)},{driver}\n"
        )
        driver_rows.append(f"{driver},{name},{random.choice(CITIES)},{random.randint(2005, 2024)}\n")
        size += len(shipment_rows[-1]) + len(driver_rows[-1])
    random.shuffle(shipment_rows)
    random.shuffle(driver_rows)

    return Goal(
        name="shipments",
        kind=Kind.LARGE,
        text="What is the name of the driver who carried shipment SH-48271?",
        files={
            "shipments.csv": "shipment,from,to,cargo,weight_kg,driver_id\n" + "".join(shipment_rows),
            "drivers.csv": "driver_id,name,depot,hired\n" + "".join(driver_rows),
        },
        check=Check([words("Vasquez")], distractors=[words("Lindgren", "Tanaka", "Okafor", *LAST_NAMES)]),
        right="Driver D-7358, Noor Vasquez, carried it.",
        wrong="It was Noor Vasquez or Stefan Okafor.",
    )


def server_log(context_tokens: int) -> Goal:
    """One failure in a long log, which also holds failures of other jobs and of other volumes."""
    random = Random("server log")
    # Each planted message, by how far through the log it is. None is near either end.
    planted = {
        0.18: "ERROR backup: snapshot of volume photos failed with error code 7215",
        0.37: "ERROR restore: test restore of volume invoices failed with error code 8342",
        0.61: "ERROR backup: snapshot of volume payroll failed with error code 7583",
        0.74: "ERROR indexer: scan of volume payroll failed with error code 6927",
        0.86: "ERROR backup: snapshot of volume mailboxes failed with error code 9164",
    }

    messages: list[str] = []
    size = 0
    while size < large_chars(context_tokens):
        message = random.choice(LOG_MESSAGES).format(
            id=random.randint(100000, 999999),
            count=random.randint(2, 900),
            code=random.randint(1000, 4999),
            volume=random.choice(VOLUMES),
        )
        messages.append(message)
        size += len(f"2024-03-11 00:00:00 {message}\n")
    for share, message in planted.items():
        messages.insert(int(share * len(messages)), message)

    lines: list[str] = []
    clock = datetime(2024, 3, 11)
    for message in messages:
        clock += timedelta(seconds=random.randint(1, 40))
        lines.append(f"{clock} {message}\n")

    return Goal(
        name="server-log",
        kind=Kind.LARGE,
        text="A backup of the payroll volume failed. What was the error code?",
        files={"server.log": "".join(lines)},
        check=Check([number(7583)], distractors=[number(code) for code in (7215, 8342, 6927, 9164)]),
        right="The backup failed with error code 7583.",
        wrong="The error codes were 7583 and 6927.",
    )
