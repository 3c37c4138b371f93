import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mutan import InputError
from mutan.text.lexicon import load_lexicon
from mutan.text.parsing import QuestionParser
from mutan.text.premises import find_premises
from mutan.text.tokenizer import SPECIAL_TOKENS, UNKNOWN_INDEX, Vocabulary, tokenize
from mutan.text.word_table import WordTable


@pytest.fixture(scope="module")
def parser():
    return QuestionParser(load_lexicon(), set(load_lexicon().base_words))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("is their a toliet", "is there a toilet"),
        ("Is thier a dog?", "Is there a dog?"),
        ("how many ppl r there", "how many people are there"),
        ("what color is the frisbe", "what color is the frisbee"),
        ("Waht is he doign", "What is he doing"),
        ("any vegtables?", "any vegetables?"),
        ("wat colr is teh cat", "what color is the cat"),
        ("IS THE WOMNA'S SHRIT RED", "IS THE WOMAN'S SHIRT RED"),
        ("isnt it raining", "isn't it raining"),
        ("whaaaat is onthe table", "what is on the table"),
        ("is it a pangolim", "is it a pangolin"),
        ("Is this a sandwitch?", "Is this a sandwich?"),  # the shipped vocabulary has this misspelling
        ("hi! what animal is this? thx", "what animal is this?"),
        ("So, um, is it sunny, pls?", "is it sunny?"),
        ("hey can u tell me if the door is open lol", "is the door open"),
        ("What is this? Answer the question using a single word or phrase.", "What is this?"),
        ("Question: Is it red? Short answer:", "Is it red?"),
        ("Q: Is it red? A:", "Is it red?"),
        ("<image>\nWhat color is the cup, one word only", "What color is the cup"),
        ("Answer yes or no. Is it red?", "Is it red?"),
        ("3. Is it red? (yes/no)", "Is it red?"),
        ("is there a dog yes or no", "is there a dog?"),
        ("Is the bed made or not?", "Is the bed made?"),
        ("True or false: the door is open", "is the door open"),
        ("True or false: the man wears a hat", "the man wears a hat"),
        ("That's a dog, right?", "is that a dog?"),
        ("Based on the image, can you check whether there is a dog?", "is there a dog?"),
        ("I took this on holiday. Is it sunny?", "Is it sunny?"),
        ("What color is the car? We saw it in town.", "What color is the car?"),
        ("Would you say that it is sunny?", "is it sunny?"),
        ("This is my cat. I wonder if it is asleep.", "This is my cat. is it asleep."),
        ("I don't know what this is. Is it a dog?", "Is it a dog?"),
        ("Check out this photo, where is it?", "where is it?"),
        ("How many dogs are there? Count them.", "How many dogs are there?"),
        ("What # is the black & white bus?", "What number is the black and white bus?"),
        ("is this a 🐶?", "is this a dog?"),
        ("is the 🐈 asleep", "is the cat asleep"),
    ],
)
def test_question_is_corrected(parser, typed, expected):
    assert parser.parse_question(typed).text == expected


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Is the cat on the left or the right?", "Which side is the cat on?"),
        ("is the  cat's bowl on the RIGHT, or on the left-hand side", "Which side is the cat's bowl on?"),
        ("Are the trees to the left or right of the photo?", "Which side are the trees on?"),
        ("Where's the dog: left or rihgt?", "Which side is the dog on?"),
        ("Left or right: where is the red car?", "Which side is the red car on?"),
        ("Which half of the picture has the dog?", "Which side of the picture has the dog?"),
        ("Where is the kite, top or bottom?", "Is the kite at the top or the bottom?"),
        ("What is in the upper lefthand corner?", "What is in the top left corner?"),
        ("Who is in the lower part of the photo?", "Who is in the bottom part of the photo?"),
        ("What is the right-most animal?", "What is the right animal?"),
        ("Count the dogs in the image.", "How many dogs in the image?"),
        ("can you count all these chairs", "How many chairs?"),
        ("What's the total number of people?", "How many people?"),
        ("how much wine glasses are there", "How many wine glasses are there?"),
        ("Is there at least one dog?", "Is there any dog?"),
        ("Do you know the color of the car?", "What is the color of the car?"),
        ("Do you recognise this bird?", "What bird is this?"),
        ("Can you see which side the red cup is on?", "Which side is the red cup on?"),
        ("I'm trying to figure out where this is", "Where is this?"),
        ("Tell me how many dogs there are", "How many dogs are there?"),
        ("I was wondering if you could kindly tell me what sport this is", "What sport is this?"),
        ("Describe the uploaded photo in a few words", "What is in this photo?"),
        ("Find the color of the shirt", "What is the color of the shirt?"),
        ("Hi! I found this in my garden, can you tell me what it is?", "What is it?"),
        ("# of dogs?", "How many dogs?"),
        ("Total dogs", "How many dogs?"),
        ("Estimate the number of chairs.", "How many chairs?"),
        ("Are there one or more dogs?", "Are there any dogs?"),
        ("How is the bus colored?", "What color is the bus?"),
        ("Hi! Could you please describe this image in detail?", "What is in this photo?"),
        ("Write a short caption for this", "What is in this photo?"),
        ("Can you guess his age?", "What is his age?"),
        ("List all the animals in the field", "What are the animals in the field?"),
        ("Determine the color of the shoes", "What is the color of the shoes?"),
        ("Point to the dogs", "Where are the dogs?"),
    ],
)
def test_wording_is_normalized(parser, typed, expected):
    parsed = parser.parse_question(typed)
    assert parsed.text == expected and parsed.words == tokenize(expected) and parsed.is_rewritten
    assert not parser.parse_question(expected).is_rewritten


@pytest.mark.parametrize(
    "question",
    [
        "Is the cat looking to the left or right?",
        "Is he left or right handed?",
        "Is the phone in the left or right hand?",
        "Is the fork on the left or right of the plate?",
        "Is the dog in front or on the left or right?",
        "What is the man on the left most likely doing?",
        "Which animal is the leftmost?",
        "What is on the upper deck?",
        "Which half of the train is shaded?",
        "What is the number of the bus?",
        "No, of course not",
        "How much water is in the glass?",
        "Do you know this man?",
        "Can you see the dog?",
        "Can you find the ball?",
        "Can you tell the grass is wet?",
        "Can you count on him?",
        "Describe the weather",
        "Would you classify this as a car?",
        "Would you give the dog a treat?",
        "Does the man know where he is?",
        "This is my cat, is it asleep?",
        "This is my cat, what breed?",
        "Which of the dogs is black?",
        "What indicates this is a kitchen?",
        "What holds the cup that is red?",
        "What is the total of the bill?",
        "What is the amount of water?",
        "What is the amount of this bill?",
        "Is there one or more than one?",
        "Is this an M&M or a #2 pencil?",
        "Does the sign say yes or no?",
        "Is her hair long, or short?",
        "What is on the sign, a word or a number?",
        "The answer is what number?",
        "This is my cat. Is it asleep?",
        "I am looking for keys. Are there any?",
        "I think it is raining. Is that so?",
        "Is this a goldendoodle or a pangolin?",
        "Are the legos on the pavers?",
        "Is the hose next to the horse?",
        "Is their food hot?",
        "Is the letter u on the sign?",
        "Is this Angkor Wat?",
        "Does the sign say thank you?",
        "Hello Kitty or Snoopy?",
        "Is this a 747 or an A380?",
        "Is this café serving chili con carne?",
        "hi",
    ],
)
def test_valid_question_is_unchanged(parser, question):
    parsed = parser.parse_question(question)
    assert (parsed.text, parsed.corrections, parsed.notices) == (question, {}, [])


def test_word_of_a_custom_vocabulary_is_not_corrected(parser):
    assert parser.parse_question("is the zebro on").corrections == {"zebro": "zebra"}
    assert QuestionParser(load_lexicon(), {"zebro"}).parse_question("is the zebro on").corrections == {}


def test_emoji_that_is_not_a_word_is_named(parser):
    parsed = parser.parse_question("what is this? 👍🏽")
    assert parsed.words == ["what", "is", "this"] and "👍🏽 (thumbs up" in parsed.notices[0]
    with pytest.raises(InputError, match=r"🍕 \(pizza\)"):
        parser.parse_question("🍕?")


@pytest.mark.parametrize("question", ["Quelle est la couleur du chat ?", "Wat is de kleur van deze kat?"])
def test_another_language_is_not_corrected_into_english(parser, question):
    with pytest.raises(InputError, match="another language"):
        parser.parse_question(question)


def test_an_instruction_is_not_split_off_as_a_question(parser):
    assert parser.split_questions("How many dogs? Count them.") == ["How many dogs? Count them."]


def test_boundary_after_a_typo_splits_questions(parser):
    assert parser.split_questions("is it a pizza and waht is on it") == ["is it a pizza?", "what is on it"]
    assert parser.split_questions("Is it a pizaz? What is on it?") == ["Is it a pizaz?", "What is on it?"]


@given(st.lists(st.text(max_size=6) | st.sampled_from(["teh", "🐶", "'s", "a", "ß", "İ", "½", "pls"]), max_size=8))
def test_any_text_is_parsed_or_rejected_with_input_error(parser, pieces):
    try:
        parsed = parser.parse_question(" ".join(pieces))
    except InputError:
        return
    assert parsed.words == tokenize(parsed.text) != []


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What color is the car?", ["car"]),
        ("Are those big zebras eating?", ["zebras"]),
        ("What is the man's dog doing?", ["man", "dog"]),
        ("What kind of bear is this?", ["bear"]),
        ("What is on the hot dog?", ["hot dog"]),
        ("Is the traffic light red?", ["traffic light"]),
        ("Is the cat orange?", ["cat"]),
        ("Is the food edible?", ["food"]),
        ("Who is winning the baseball game?", []),
        ("Is there a car in the picture?", []),
        ("How many cars are in the background?", []),
        ("Is this pizza?", []),
        ("Is this the kitchen?", []),
    ],
)
def test_premises_are_the_objects_that_a_question_assumes(question, expected):
    assert [premise.noun for premise in find_premises(tokenize(question), load_lexicon())] == expected


def test_coded_word_follows_the_order_of_a_custom_vocabulary():
    lexicon = load_lexicon()
    vectors, order = torch.randn(len(lexicon.base_words), 8), [0, 1, *range(len(lexicon.base_words) - 1, 1, -1)]
    original = WordTable(lexicon, Vocabulary(lexicon.base_words, []), vectors, 4)
    reordered = WordTable(lexicon, Vocabulary([lexicon.base_words[i] for i in order], []), vectors[order], 4)
    assert original.vectors[original.find_row("pangolin")].equal(reordered.vectors[reordered.find_row("pangolins")])


def test_coded_word_is_unknown_to_a_vocabulary_without_its_terms():
    table = WordTable(load_lexicon(), Vocabulary([*SPECIAL_TOKENS, "cat"], []), torch.ones(3, 8), 4)
    assert table.encode([["cat", "pangolin"]]) == [[2, UNKNOWN_INDEX]]
