"""The set "second": eleven small goals that suit a 2B model, and three large ones from `second_large`.

The set has the same mix as "first", and was written without reading the product's code or manual. It shows
whether a gain on "first" carries over to other subjects, formats and wordings, so don't tune against it.
"""

import second_large
from check import Check, number, words
from goal import Goal, Kind

BOOKING_EMAIL = """\
From: Carys Bevan <carys@example.org>
To: guest@example.com
Subject: Your stay at Gull Cottage

Hello, and thanks for booking with us!

You can arrive any time after three on Friday. The car park has a barrier, which opens with 2280.
We won't be there to meet you, so the front door key is in the key safe by the porch. Its code is 5917.
If you bring bicycles, the padlock on the shed is set to 8046.

Please strip the beds and put the key back before you go on Monday.

Best wishes,
Carys
"""

PLANTS = """\
{
  "plants": [
    {"name": "radish", "sow": "March", "spacing_cm": 4, "days_to_harvest": 28},
    {"name": "runner bean", "sow": "May", "spacing_cm": 15, "days_to_harvest": 84},
    {"name": "beetroot", "sow": "April", "spacing_cm": 10, "days_to_harvest": 63},
    {"name": "broad bean", "sow": "February", "spacing_cm": 23, "days_to_harvest": 105},
    {"name": "courgette", "sow": "May", "spacing_cm": 90, "days_to_harvest": 56}
  ]
}
"""

CLASSES = """\
autumn_term:
  - class: Life drawing
    evening: Monday
    tutor: Agnes Pruitt
  - class: Beginners' guitar
    evening: Tuesday
    tutor: Kofi Mensah
  - class: Bread making
    evening: Wednesday
    tutor: Lucia Ferrante
  - class: Advanced guitar
    evening: Thursday
    tutor: Walter Nyberg
"""

MENU = """\
<h1>School lunches this week</h1>
<ul>
  <li>Monday: fish pie</li>
  <li>Tuesday: vegetable stir-fry</li>
  <li>Wednesday: lentil stew</li>
  <li>Thursday: chicken korma</li>
  <li>Friday: potato salad</li>
</ul>
"""

ALLERGENS = """\
dish\tallergen
chicken korma\talmonds
fish pie\thaddock
lentil stew\tcelery
potato salad\tmustard
vegetable stir-fry\tsesame
"""

TIMESHEET = """\
# Hours worked last week

| Name | Role | Hours |
| --- | --- | --- |
| Bilal | cook | 35 |
| Greta | cashier | 20 |
| Nadia | barista | 30 |
| Oscar | cleaner | 12 |
"""

PAY_RATES = """\
# Gross pay for one hour, in euros.
[hourly_rate]
barista = 16
cashier = 14
cleaner = 13
cook = 19
"""

AVVISO = """\
Avviso ai soci della piscina comunale

Da ottobre cambiano le tariffe. L'abbonamento mensile costa 48 euro, quello trimestrale 126 euro e
quello annuale 415 euro. Per un ingresso singolo si pagano 7 euro.

In vasca è obbligatoria la cuffia. I bambini devono essere accompagnati da un adulto.
Per rinnovare la tessera rivolgetevi alla segreteria, al primo piano.
"""

SMALL = [
    Goal(
        name="novelist",
        kind=Kind.QUESTION,
        text="remind me who wrote Pride and Prejudice",
        check=Check([words("Austen")]),
        right="Jane Austen wrote it.",
        wrong="It is by Charlotte Brontë.",
    ),
    Goal(
        name="discount",
        kind=Kind.QUESTION,
        text="The jacket I want is $80 but it's 15% off today. What would I pay?",
        check=Check([number(68)]),
        right="You save $12, so you would pay $68.00.",
        wrong="You would pay $65.",
    ),
    Goal(
        name="minutes",
        kind=Kind.QUESTION,
        text="This form wants my flight time in minutes. The flight was 4 hours 35 minutes, what do I put?",
        check=Check([number(275)]),
        right="Put 275, which is 240 + 35.",
        wrong="Put 435 minutes.",
    ),
    Goal(
        name="past-tense",
        kind=Kind.QUESTION,
        text='I\'m writing a cover letter and "seeked" looks wrong. What\'s the past tense of "seek"?',
        check=Check([words("sought")]),
        right='It is "sought", not "seeked".',
        wrong='"Seeked" is correct.',
    ),
    Goal(
        name="key-safe",
        kind=Kind.LOOKUP,
        text="We've just got to the cottage. What's the code to get the key?",
        files={"booking.eml": BOOKING_EMAIL},
        check=Check([number(5917)]),
        right="The key safe by the porch opens with 5917.",
        wrong="The code is 2280.",
    ),
    Goal(
        name="spacing",
        kind=Kind.LOOKUP,
        text="Going by my plant list, how far apart should the broad beans go?",
        files={"plants.json": PLANTS},
        check=Check([number(23)]),
        right="Sow them 23cm apart.",
        wrong="Sow them 15 cm apart.",
    ),
    Goal(
        name="tutor",
        kind=Kind.LOOKUP,
        text="I've signed up for the beginners' guitar class. Who's teaching it?",
        files={"classes.yaml": CLASSES},
        check=Check([words("Kofi", "Mensah")]),
        right="Kofi Mensah teaches it, on Tuesday evenings.",
        wrong="Walter Nyberg teaches it.",
    ),
    Goal(
        name="allergen",
        kind=Kind.JOIN,
        text="Can you check which allergen is in Wednesday's school lunch?",
        files={"menu.html": MENU, "allergens.tsv": ALLERGENS},
        check=Check([words("celery")]),
        right="Wednesday's lunch is lentil stew, which contains celery.",
        wrong="The lentil stew contains mustard.",
    ),
    Goal(
        name="wages",
        kind=Kind.JOIN,
        text="Work out Nadia's gross pay for last week, please.",
        files={"timesheet.md": TIMESHEET, "rates.toml": PAY_RATES},
        check=Check([number(480)]),
        right="Nadia worked 30 hours as a barista at €16, which makes €480.",
        wrong="Nadia earned €420.",
    ),
    Goal(
        name="french",
        kind=Kind.LANGUAGE,
        text="Petite question pour les devoirs de ma fille : quel métal a pour symbole chimique Cu ?",
        check=Check([words("cuivre")]),
        right="Cu est le symbole du cuivre.",
        wrong="C'est le cobalt.",
    ),
    Goal(
        name="italian",
        kind=Kind.LANGUAGE,
        text="Vorrei iscrivermi in piscina per tre mesi. Quanto costa l'abbonamento?",
        files={"avviso.txt": AVVISO},
        check=Check([number(126)]),
        right="L'abbonamento trimestrale costa 126,00 euro.",
        wrong="Costa 48 euro.",
    ),
]


def goals(context_tokens: int) -> list[Goal]:
    return [
        *SMALL,
        second_large.vet_notes(context_tokens),
        second_large.museum_store(context_tokens),
        second_large.memoir(context_tokens),
    ]
