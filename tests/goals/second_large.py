"""Generates the large goals of the set "second".

Each generator hides one fact and a few near misses in seeded filler. The filler never draws a planted name
or number, so the answer appears in only one place.
"""

import itertools
import json
from random import Random

from check import Check, number, words
from goal import Goal, Kind, large_chars

# The folder holds hundreds of documents even when the context is tiny.
MIN_VISITS = 240

PET_NAMES = ["Alfie", "Bella", "Coco", "Dexter", "Fudge", "Juno", "Luna", "Milo", "Nala", "Otis", "Ziggy"]
SURNAMES = ["Ahmed", "Boyle", "Cheng", "Doyle", "Evans", "Kowalski", "Murray", "Novak", "Patel", "Quinn"]
COMPLAINTS = [
    "Has been limping on a front leg since jumping off a wall. Nothing is broken.",
    "Keeps scratching one ear. We found mites and gave drops.",
    "Came for the yearly vaccination, and took it calmly.",
    "Has been eating less than usual. A back tooth is cracked and must come out.",
    "Has a ring of bare skin on one flank, probably a fungal infection.",
    "Was sick twice after a change of food. We advised a bland diet.",
    "Swallowed a length of wool, which has since passed without harm.",
    "Cut a paw on broken glass. We cleaned the wound and put in two stitches.",
    "Has a weeping left eye. We flushed out a grass seed.",
    "Is drinking more than usual, so we sent blood to the laboratory.",
]
OBSERVATIONS = [
    "Heart and lungs sound normal.",
    "The coat is in good condition, with no sign of fleas.",
    "There is some tartar, and we showed the owner how to brush it off.",
    "Weight has hardly changed since the last visit.",
    "We scanned the microchip and confirmed the address.",
    "The claws were long, so the nurse trimmed them.",
    "Nervous in the waiting room, but settled on the table.",
    "Temperature is within the usual range.",
    "Worming tablets are due next month.",
    "The owner will send the bill to the insurer.",
    "We asked the owner to ring us if anything changes.",
]

SUBJECTS = ["Harbour", "Orchard", "Chapel", "Market", "Windmill", "Meadow", "Canal", "Quarry", "Viaduct"]
SETTINGS = ["at Dawn", "at Dusk", "in Snow", "in Fog", "after Rain", "in June", "by Moonlight", "in Autumn"]
MEDIA = ["oil on canvas", "oil on board", "watercolour", "gouache", "tempera"]
CRATE_MATERIALS = ["plywood", "aluminium", "pine", "fibreboard"]

VILLAGES = ["Arnac", "Belcastel", "Corbel", "Dornas", "Estaing", "Fressac", "Genolhac", "Lussan", "Sauve"]
STRANGERS = ["a shepherd", "the postman", "a widow", "the schoolmaster", "a beekeeper", "an old soldier"]
LANDMARKS = ["a ruined tower", "a chestnut wood", "a dry riverbed", "a stone bridge", "an empty farm"]
WEATHER = ["a thin rain", "a hard wind", "a white mist", "a heavy heat", "an early frost"]
MEALS = ["onion soup", "bread and figs", "trout", "cold mutton", "beans and bacon", "goat's cheese"]
TOPICS = ["the harvest", "the new railway", "wolves", "a lawsuit over a well", "the price of wool"]
# A paragraph takes one sentence from each group in turn, so that it tells a day from morning to night.
DAY_SENTENCES = [
    [
        "I left {village} before it was light, in {weather}.",
        "The next morning brought {weather}, and I was slow to start.",
        "They had warned me in {village} that the road was bad, and they were right.",
        "I woke stiff and hungry, and set off towards {village} without breakfast.",
    ],
    [
        "For hours there was nothing to look at but {landmark} on the far side of the valley.",
        "The path gave out near {landmark}, and I lost most of the morning in finding it again.",
        "At noon I rested by {landmark} and wrote a little in my notebook.",
        "A mule train passed me below {landmark}, and I listened to its bells for a long while.",
    ],
    [
        "Later I fell in with {stranger}, who would talk of nothing but {topic}.",
        "I asked the way of {stranger}, and was given a long opinion on {topic} instead.",
        "I paid {stranger} {price} francs for some oats and a length of rope.",
        "In the afternoon {stranger} mended my boot, and refused the {price} francs that I offered.",
    ],
    [
        "That night I had {meal} at the inn, and a bed for {price} francs.",
        "Supper was {meal}, which I ate on a doorstep while the swifts went over.",
        "I slept in a barn, after a plate of {meal}, and dreamed of home.",
        "By dusk I was too tired to finish my {meal}, and wondered why I had ever set out.",
    ],
]


def vet_notes(context_tokens: int) -> Goal:
    """One fact in a folder of visit notes. The note has neither "eaten" nor "jewellery" in it."""
    random = Random("vet notes")
    near_misses = {
        "Bramwell": "Swallowed a golf ball in the park. We removed it under anaesthetic.",
        "Pickwick": "Had eaten half a chocolate cake. We kept him in overnight.",
        "Tolliver": "Caught a claw in the owner's bracelet and tore it. We dressed the toe.",
    }

    notes = [visit_note(random, name, "dog", complaint) for name, complaint in near_misses.items()]
    size = sum(map(len, notes))
    while size < large_chars(context_tokens) or len(notes) < MIN_VISITS:
        species = random.choice(["dog", "cat"])
        notes.append(visit_note(random, random.choice(PET_NAMES), species, random.choice(COMPLAINTS)))
        size += len(notes[-1])
    random.shuffle(notes)
    fact = "Swallowed one of the owner's pearl earrings. The X-ray shows it in the stomach."
    notes.insert(len(notes) * 4 // 9, visit_note(random, "Marlowe", "dog", fact))

    return Goal(
        name="vet-notes",
        kind=Kind.LARGE,
        text="A while back we saw a dog that had eaten a piece of jewellery. What was the dog called?",
        files={f"visits/{index:05}.txt": text for index, text in enumerate(notes, start=1)},
        check=Check([words("Marlowe")], distractors=[words(*near_misses, *PET_NAMES)]),
        right="That was Marlowe, who swallowed a pearl earring.",
        wrong="It was either Marlowe or Bramwell.",
    )


def visit_note(random: Random, name: str, species: str, complaint: str) -> str:
    observations = random.sample(OBSERVATIONS, random.randint(5, 8))
    return (
        f"Patient: {name}, a {species} aged {random.randint(1, 14)}\n"
        f"Owner: {random.choice(['Mr', 'Ms', 'Dr'])} {random.choice(SURNAMES)}\n\n"
        f"{complaint}\n\n"
        f"{' '.join(observations)}\n"
    )


def museum_store(context_tokens: int) -> Goal:
    """A two-step join: JSON Lines give a painting's crate, and XML gives the rack that holds the crate."""
    random = Random("museum store")
    # Each record is a title, its crate and the crate's rack. A near miss has a similar title or crate.
    wanted = ("Lighthouse in Fog", "K52817", 846)
    near_misses = [
        ("Lighthouse in Snow", "K31904", 712),
        ("Lifeboat in Fog", "K67250", 935),
        ("Two Sisters", "K52871", 783),
    ]
    taken = {crate for _, crate, _ in [wanted, *near_misses]}
    free_crates = (f"K{value}" for value in itertools.count(20000, 47) if f"K{value}" not in taken)

    paintings = [painting_line(random, title, crate) for title, crate, _ in near_misses]
    crates = [crate_line(random, crate, rack) for _, crate, rack in near_misses]
    size = 0
    while size < large_chars(context_tokens):
        crate = next(free_crates)
        paintings.append(painting_line(random, f"{random.choice(SUBJECTS)} {random.choice(SETTINGS)}", crate))
        crates.append(crate_line(random, crate, random.randint(100, 599)))
        size += len(paintings[-1]) + len(crates[-1])
    random.shuffle(paintings)
    random.shuffle(crates)
    # Both halves of the fact lie far from the ends of their files, and at different depths.
    title, crate, rack = wanted
    paintings.insert(len(paintings) * 7 // 10, painting_line(random, title, crate))
    crates.insert(len(crates) * 2 // 5, crate_line(random, crate, rack))

    return Goal(
        name="museum-store",
        kind=Kind.LARGE,
        text=f'I need to fetch the painting "{title}" from storage. Which rack is it on?',
        files={
            "paintings.jsonl": "".join(paintings),
            "storage.xml": f"<storage>\n{''.join(crates)}</storage>\n",
        },
        check=Check([number(rack)], distractors=[number(other) for _, _, other in near_misses]),
        right="It is in crate K52817, on rack 846.",
        wrong="Try rack 846 or rack 783.",
    )


def painting_line(random: Random, title: str, crate: str) -> str:
    record = {
        "title": title,
        "year": random.randint(1820, 1990),
        "medium": random.choice(MEDIA),
        "crate": crate,
    }
    return json.dumps(record) + "\n"


def crate_line(random: Random, crate: str, rack: int) -> str:
    return f'  <crate id="{crate}" material="{random.choice(CRATE_MATERIALS)}" rack="{rack}"/>\n'


def memoir(context_tokens: int) -> Goal:
    """One sale in a long account of a walk, which also tells of other things that were bought and sold."""
    random = Random("memoir")
    # Each planted passage, by how far through the memoir it is.
    planted = {
        0.15: "At the fair I bought a tent from a tinker, who would not take less than 190 francs for it.",
        0.33: "The innkeeper told me that his brother had once sold a cello for 860 francs.",
        0.56: (
            "My purse was nearly empty by then, and I did what I had sworn never to do. I sold my violin "
            "to the miller's daughter. She counted 345 francs into my hand, and I did not look back."
        ),
        0.69: "I missed my violin most in the evenings, when there was nothing to do but watch the fire.",
        0.83: "I sold my watch to a pedlar for 270 francs, and told the time by the church bells afterwards.",
    }

    paragraphs: list[str] = []
    size = 0
    while size < large_chars(context_tokens):
        paragraphs.append(day_paragraph(random))
        size += len(paragraphs[-1])
    for share, passage in planted.items():
        paragraphs[int(share * len(paragraphs))] += f" {passage}"

    return Goal(
        name="memoir",
        kind=Kind.LARGE,
        text="Somewhere in my grandfather's memoir he sells his violin. How much did he get for it?",
        files={"memoir.txt": "A Long Walk South\n\n" + "\n\n".join(paragraphs) + "\n"},
        check=Check([number(345)], distractors=[number(price) for price in (190, 860, 270)]),
        right="He sold it to the miller's daughter for 345 francs.",
        wrong="He got 345 or 860 francs.",
    )


def day_paragraph(random: Random) -> str:
    sentences = [
        random.choice(group).format(
            village=random.choice(VILLAGES),
            weather=random.choice(WEATHER),
            landmark=random.choice(LANDMARKS),
            stranger=random.choice(STRANGERS),
            topic=random.choice(TOPICS),
            meal=random.choice(MEALS),
            price=random.randint(2, 30),
        )
        for group in DAY_SENTENCES
    ]
    return " ".join(sentences)
