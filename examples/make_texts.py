"""Writes the guides' made-up texts: support tickets with a team or with tags, and sentences with names."""

import csv
import random
from pathlib import Path

FOLDER = Path(__file__).parent
TRAINING_ROWS, TEST_ROWS = 400, 100
MISROUTED = 0.06
OPENINGS = ["", "", "Hello, ", "Help! ", "Since Monday ", "Once again ", "Good morning, "]
ENDINGS = ["", "", ", please help", ". Thanks", "!", " and nobody answers"]
# By tag: the team that deals with it, and what customers write.
TOPICS = {
    "refund": ("billing", ["I want a refund", "my money has not come back", "the refund is too small"]),
    "invoice": ("billing", ["the invoice is wrong", "I was charged twice", "my bill has an extra fee"]),
    "late": ("delivery", ["my parcel is late", "the courier never came", "my order has not arrived"]),
    "damage": ("delivery", ["the box was crushed", "my parcel arrived broken", "the screen is cracked"]),
    "login": ("technical", ["I cannot log in", "my password is refused", "the login code never came"]),
    "app": ("technical", ["the app crashes", "the update broke the app", "the screen stays blank"]),
}
FIRST_NAMES = ["Ada", "Alan", "Ines", "Kofi", "Mei", "Omar", "Priya", "Sven", "Tomas", "Yuki"]
LAST_NAMES = ["Berg", "Costa", "Khan", "Lin", "Novak", "Okafor", "York"]
PLACES = ["Accra", "Leeds", "Lima", "New York", "Oslo", "Porto", "San Jose", "York"]
SENTENCES = ["PER left LOC on Monday", "We met PER in LOC", "LOC welcomed PER", "PER wrote to PER from LOC"]

rng = random.Random(0)


def message(tags):
    complaints = " and ".join(rng.choice(TOPICS[tag][1]) for tag in tags)
    return rng.choice(OPENINGS) + complaints + rng.choice(ENDINGS)


def write_tickets(path, count):
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["message", "team"])
        for _ in range(count):
            tag, other = rng.sample(list(TOPICS), 2)
            writer.writerow([message([tag]), TOPICS[other if rng.random() < MISROUTED else tag][0]])


def write_tagged_tickets(path, count):
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["message", "tags"])
        for _ in range(count):
            tags = rng.sample(list(TOPICS), rng.choice([1, 1, 2, 3]))
            noted = tags[:-1] if rng.random() < MISROUTED else tags
            writer.writerow([message(tags), "|".join(noted)])


def tagged_words(slot):
    if slot == "PER":
        words = [rng.choice(FIRST_NAMES), rng.choice(LAST_NAMES)][: rng.choice([1, 2])]
    elif slot == "LOC":
        words = rng.choice(PLACES).split()
    else:
        return [f"{slot} O"]
    return [f"{word} {'I' if place else 'B'}-{slot}" for place, word in enumerate(words)]


def write_sentences(path, count):
    sentences = [rng.choice(SENTENCES).split() for _ in range(count)]
    blocks = ["\n".join(line for slot in slots for line in tagged_words(slot)) for slots in sentences]
    path.write_text("\n\n".join(blocks) + "\n")


write_tickets(FOLDER / "tickets.csv", TRAINING_ROWS)
write_tickets(FOLDER / "tickets-test.csv", TEST_ROWS)
write_tagged_tickets(FOLDER / "tags.csv", TRAINING_ROWS)
write_tagged_tickets(FOLDER / "tags-test.csv", TEST_ROWS)
write_sentences(FOLDER / "names.conll", 40)
write_sentences(FOLDER / "names-test.conll", 20)
