"""Templates of the simple questions that visitors ask, which are rare in the VQA data."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...text.lexicon import add_article


class TeacherQuery(NamedTuple):
    question: str  # the wording that the student sees
    prompt: str  # the wording that the teacher answers best
    options: tuple[str, ...] = ()  # of an either/or question


def _split_nouns(text: str) -> list[str]:
    return [name.replace("_", " ") for name in text.split()]


NOUNS_BY_CATEGORY = {
    "animal": _split_nouns(
        """dog cat horse cow sheep goat pig bird duck chicken owl eagle parrot swan penguin flamingo fish shark whale
        dolphin turtle frog snake lizard alligator crab butterfly bee spider elephant giraffe zebra lion tiger leopard
        bear panda monkey gorilla deer fox wolf rabbit squirrel mouse camel kangaroo seal"""
    ),
    "person": _split_nouns("man woman boy girl child baby person"),
    "vehicle": _split_nouns("car truck bus van train motorcycle bicycle boat ship airplane helicopter tractor rocket"),
    "food": _split_nouns(
        """pizza sandwich hamburger hot_dog salad cake donut cookie pie apple banana orange lemon strawberry tomato
        carrot mushroom egg steak pancake waffle"""
    ),
    "object": _split_nouns(
        """chair table desk couch bed lamp clock mirror window door shelf book television laptop computer keyboard
        phone camera cup glass bottle bowl plate fork knife spoon vase refrigerator oven microwave sink toilet
        bathtub umbrella bag backpack suitcase hat helmet shirt jacket dress tie shoe watch ball kite frisbee
        skateboard surfboard guitar violin piano teddy_bear toy box pen coin flag sign bench fence candle painting"""
    ),
    "scenery": _split_nouns(
        "tree flower plant mountain lake river waterfall beach road bridge building house church castle tower statue"
    ),
}
CATEGORY_BY_NOUN = {noun: category for category, nouns in NOUNS_BY_CATEGORY.items() for noun in nouns}
IRREGULAR_PLURALS = {"man": "men", "woman": "women", "child": "children", "person": "people", "knife": "knives"}
IRREGULAR_PLURALS |= {"mouse": "mice", "wolf": "wolves", "shelf": "shelves", "tomato": "tomatoes"}
IRREGULAR_PLURALS |= {name: name for name in ("sheep", "deer", "fish", "skis", "scissors", "broccoli")}

# A template is the teacher's prompt, then its paraphrases, separated by |. {x} is the noun, {xs} its plural, {ax} the
# noun with an article, and {it} a phrase for the image.
IDENTITY_TEMPLATES = [
    "What is this?|What is that?|What is it?|What am I looking at?|What's this thing?|Can you tell me what this is?",
    "What is in the picture?|What's in {it}?|What do you see?|What can you see in {it}?|What does {it} show?"
    "|What is shown here?|What is {it} of?|What is this a photo of?|What is the main subject of {it}?",
]
SCENE_TEMPLATES = [
    "Where is this?|Where was {it} taken?|What place is this?|Where are we?|What kind of place is this?",
    "What is happening?|What's going on?|What is going on in {it}?|What is happening here?",
    "What is the main color?|What color is it?|What colour is this?|What is the dominant color in {it}?",
    "What is in the background?|What's behind it?|What can you see in the background?",
    "How many people are there?|How many people?|How many people are in {it}?|How many people can you see?",
    "Are there any people?|Is there a person?|Is anyone there?|Is there anybody in {it}?|Are there people in {it}?",
    "Is there an animal?|Are there any animals?|Is there an animal in {it}?|Do you see any animals?",
    "What is the weather like?|How is the weather?|What's the weather?",
    "What time of day is it?|When was {it} taken?",
    "What season is it?|What time of year is it?",
    "Is this indoors?|Is it inside?|Was {it} taken indoors?",
    "Is this outdoors?|Is it outside?|Was {it} taken outside?",
    "Is this a black and white photo?|Is {it} black and white?",
    "Is this food?|Is there food in {it}?|Can you eat this?",
]
CATEGORY_TEMPLATES = {
    "animal": ["What animal is this?|What kind of animal is it?|Which animal is in {it}?|What's this animal?"] * 2
    + ["What is the {x} doing?", "Where is the {x}?", "How many animals are there?", "What kind of {x} is this?"],
    "person": [
        "What is the {x} doing?|What's the {x} doing in {it}?",
        "What is the person doing?|What are they doing?",
        "What is the {x} holding?",
        "What is the {x} wearing?",
        "What color is the {x}'s shirt?",
        "What color is the {x}'s hair?",
        "Is the {x} smiling?",
        "Where is the {x}?",
    ],
    "vehicle": ["What vehicle is this?|What kind of vehicle is it?", "Where is the {x}?"],
    "food": ["What food is this?|What kind of food is it?|What dish is this?|What's to eat?"],
    "object": [
        "What object is this?|What is this object?",
        "What room is this?|Which room is it?",
        "What is the {x} made of?",
    ],
    "scenery": ["What kind of {x} is this?", "What color is the sky?", "What is on the ground?"],
}
COLOR_TEMPLATE = "What color is the {x}?|What colour is the {x}?|What's the color of the {x}?"
COUNT_TEMPLATE = "How many {xs} are there?|How many {xs}?|How many {xs} are in {it}?|How many {xs} do you see?"
PRESENCE_TEMPLATES = [
    "Is there {ax}?|Is there {ax} in {it}?|Do you see {ax}?|Can you see {ax}?|Are there any {xs}?|Any {xs}?",
    "Is there {ax} in the picture?|Is there {ax} here?|Does {it} have {ax}?|Are there {xs} in {it}?",
    "Is this {ax}?|Is it {ax}?|Is that {ax}?|Is this a photo of {ax}?",
]
OPPOSITES = [
    *[("indoors", "outdoors"), ("inside", "outside"), ("day", "night")] * 2,
    *[
        ("sunny", "cloudy"),
        ("summer", "winter"),
        ("city", "country"),
        ("hot", "cold"),
        ("old", "new"),
        ("big", "small"),
    ],
]
IMAGE_PHRASES = [f"{article} {noun}" for article in ("the", "this") for noun in ("photo", "picture", "image")]


def pluralize(noun: str) -> str:
    if noun.endswith("y") and noun[-2] not in "aeiou":
        return noun[:-1] + "ies"
    return IRREGULAR_PLURALS.get(noun, noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s"))


def expand_template(template: str, noun: str, rng: random.Random, **fields: str) -> list[str]:
    """Every wording of `template`, about `noun`."""
    forms = {"x": noun, "xs": pluralize(noun), "ax": add_article(noun), "it": rng.choice(IMAGE_PHRASES)}
    return template.format(**forms, **fields).split("|")


def fill_template(template: str, noun: str, rng: random.Random) -> TeacherQuery:
    """A random wording of `template`, about `noun`."""
    wordings = expand_template(template, noun, rng)
    return TeacherQuery(rng.choice(wordings), wordings[0])


def generate_query(kind: str, noun: str, rng: random.Random) -> TeacherQuery:
    """A random question of `kind` about `noun`. A noun outside CATEGORY_BY_NOUN counts as an object."""
    category = CATEGORY_BY_NOUN.get(noun, "object")
    if kind == "opposites":
        return _create_choice(rng.choice(OPPOSITES), str, rng)
    if kind == "choice":
        candidates = NOUNS_BY_CATEGORY[category] if rng.random() < 0.7 else list(CATEGORY_BY_NOUN)
        return _create_choice([noun, rng.choice([other for other in candidates if other != noun])], add_article, rng)
    templates = {
        "identity": IDENTITY_TEMPLATES,
        "scene": SCENE_TEMPLATES[:2] + SCENE_TEMPLATES,
        "category": CATEGORY_TEMPLATES[category],
        "presence": PRESENCE_TEMPLATES,
        "color": [COLOR_TEMPLATE],
        "count": [COUNT_TEMPLATE],
    }
    return fill_template(rng.choice(templates[kind]), noun, rng)


def _create_choice(options: Sequence[str], format_option: Callable[[str], str], rng: random.Random) -> TeacherQuery:
    first, second = options = rng.sample(options, 2)
    suffix = f"{format_option(first)} or {format_option(second)}?"
    return TeacherQuery(f"Is {rng.choice(['this', 'it', 'that'])} {suffix}", f"Is this {suffix}", tuple(options))
