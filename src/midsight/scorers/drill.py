"""Invented passages and questions on which a new model's retrieval heads are found.

Passages share their subjects and questions are reworded, so that matching names or words is not
enough. The text is model-written.
"""

from midsight.core.types import Document

# A title, a text, and the questions that only this passage answers.
_PASSAGES = (
    (
        "Harwick Abbey",
        "The abbey was founded in 1142 by Countess Adela of Morne, who gave it the land between "
        "the two rivers. Its first monks came from Burgundy and lived by keeping sheep.",
        ("Who established Harwick Abbey?", "how did the early monks at harwick earn a living"),
    ),
    (
        "Harwick Abbey",
        "A fire that began in the bakehouse destroyed the nave in 1607. The ruins passed to the "
        "county in 1921, and now draw some 40,000 visitors a year. The abbey's bell was sold to a "
        "church in Tolby, where it still hangs.",
        ("When did Harwick Abbey burn down?", "Where is the bell of the abbey today?"),
    ),
    (
        "Harwick",
        "Harwick is a market town of 9,300 people, named after its abbey. Most residents work in "
        "the paper mill.",
        ("what is the population of harwick", "What is the main employer in Harwick?"),
    ),
    (
        "The Salt Road (film)",
        "The Salt Road is a 1987 drama directed by Ines Valcourt. Peter Oyelaran stars as Tomas, a "
        "smuggler who leads his sister across the desert, and Mira Dunne appears as the sister.",
        ("who plays tomas in the salt road", "Who made the film The Salt Road?"),
    ),
    (
        "The Salt Road (film)",
        "Shooting took eleven weeks in southern Tunisia, and was twice halted by sandstorms. The "
        "score, for cello and drums, was written by Anton Reszke. Critics praised the scenes "
        "between Tomas and his sister, but the film lost money.",
        ("where was the salt road filmed", "Who composed the music for The Salt Road?"),
    ),
    (
        "The Salt Road (novel)",
        "The book on which the film is based appeared in 1964. Its author, Lena Brandt, had been a "
        "customs officer. It ends with Tomas drowning in a flooded mine.",
        ("Who wrote the novel The Salt Road?", "How does Tomas die?"),
    ),
    (
        "",
        "Staff may work from home on up to three days a week once their probation has ended. "
        "Requests go to the team lead. The company lends a monitor, but does not pay for internet.",
        ("How often can I work remotely?", "What equipment do I get for my home office?"),
    ),
    (
        "",
        "Probation lasts four months for new staff. During that time either side may end the "
        "contract with two weeks of notice.",
        ("How long is the trial period?", "How much warning must a new employee give to quit?"),
    ),
    (
        "",
        "Staff have 27 days of paid leave a year. Up to five unused days may be carried over, and "
        "they lapse at the end of March. Anyone who is ill for more than two days must send a "
        "doctor's note to the team lead, whether they work from home or not.",
        ("How much vacation do employees get?", "When do I need a medical certificate?"),
    ),
    (
        "Grey marsh frog",
        "Adults feed at night on beetles and small snails. They spend the winter buried in mud, "
        "and seldom live longer than six years.",
        ("what does the grey marsh frog eat", "What is the lifespan of a marsh frog?"),
    ),
    (
        "Grey marsh frog",
        "Females lay about 800 eggs in April, and the tadpoles hatch after nine days. Numbers have "
        "halved since 1990, mainly because wetlands were drained for farming.",
        ("Why is the grey marsh frog in decline?", "How long do the frog's eggs take to develop?"),
    ),
    (
        "Marsh heron",
        "This grey wading bird eats frogs, eels and beetles. It nests in colonies at the top of "
        "alder trees, lays four eggs in April, and flies to the coast of Senegal for the winter.",
        ("Where do marsh herons migrate to?", "where does the marsh heron build its nest"),
    ),
)

DOCUMENTS = tuple(Document(text, title) for title, text, _ in _PASSAGES)
QUESTIONS = tuple(
    (question, gold) for gold, (*_, questions) in enumerate(_PASSAGES) for question in questions
)
