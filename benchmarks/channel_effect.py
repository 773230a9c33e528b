"""Search for the positional channel, then measure its edit on questions that the search never saw.

python benchmarks/channel_effect.py MODEL DATA DOCUMENTS QUESTIONS
"""

import sys

import midsight
from midsight.data.load import load_examples
from midsight.fixes.channel import Channel
from midsight.fixes.channel_search import answer_loss
from midsight.studies import stats
from midsight.text.matching import holds_answer


def main(model, data, documents, questions):
    reader, search = midsight.load(model, max_new_tokens=32), Channel()
    dataset = load_examples(data, questions=search.questions + questions, documents=documents)
    reader = reader.with_prompt(dataset.template)
    cases, answers = [], [example.answers[0] for example in dataset.examples]
    for place, example in enumerate(dataset.examples):  # the gold takes the slots in turn
        others = [d for index, d in enumerate(example.documents) if index != example.gold[0]]
        others.insert(place % documents, example.documents[example.gold[0]])
        cases.append(reader.case(example.question, others))
    fix = search.tuned(cases[: search.questions], answers[: search.questions])
    print(f"The search chose {fix}.", flush=True)
    changes, right = [], []
    while fix.factor != 1 and len(cases) > search.questions:
        case, answer = cases.pop(), answers.pop()
        plans = [reader.fix(name).plan(case, tuple(range(documents))) for name in ("none", fix)]
        plain, edited = (answer_loss(case, answer, plan.scaling) for plan in plans)
        changes.append(edited - plain)
        right.append([holds_answer(reply.text, [answer]) for reply in reader.reply(case, plans)])
    if right:
        before, after = zip(*right, strict=True)
        print(f"Answer loss: {stats.number(stats.mean(changes).json(), '+.3f')} nats a token.")
        print(f"Accuracy without: {stats.percent(stats.proportion(before).json())}")
        print(f"Accuracy with: {stats.percent(stats.proportion(after).json())}")
        print(f"Difference: {stats.points(stats.difference(after, before).json())}, n={len(right)}")


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
