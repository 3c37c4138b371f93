"""Converts a command or an indirect question to a direct one. The model would answer either with yes or no."""

import re

from .phrases import AUXILIARY, CATEGORY, QUESTION_WORD, THE_PHOTO

# Any sequence of these can precede the verb of a request: "could you kindly", "I'd love to", "is it possible to".
LEAD_IN = (
    r"(?:(?:can(?:'?t|not)?|could|will|would|may|do(?:n'?t|es)?|are|am|was|i(?:'?[dm])?|you|(?:any|some)(?:one|body)"
    r"|please|kindly|just|possibly|briefly|able|mind|happen|try(?:ing)?|want|wanna|need|like|love|to|help me|let'?s"
    r"|is it possible|wonder(?:ing)? if) )*"
)
REPORTING_VERB = r"(?:tell(?:ing)?(?: me)?|let me know|guess|estimate|determine|identify|(?:figure|find|work|make) out)"

# The openings of a request, by what follows them.
BEFORE_CLAUSE = (
    rf"(?:{LEAD_IN}(?:{REPORTING_VERB}|know|ask|check|confirm|verify|say|see|show me|explain|describe|wonder(?:ing)?"
    r"|curious|not sure|(?:have )?(?:any|no) (?:idea|guess|clue)s?)(?: please)?)"
)
BEFORE_NOUN = (
    rf"(?:{LEAD_IN}(?:{REPORTING_VERB}|name|state|specify|indicate|give me|list|classify|detect|predict|to know))"
)
BEFORE_ATTRIBUTE = rf"(?:{LEAD_IN}(?:know|give|show me|find))"
BEFORE_LOCATED_NOUN = rf"(?:{LEAD_IN}(?:show me|locate|point (?:to|at|out))|find)"
BEFORE_PHOTO = (
    rf"(?:{LEAD_IN}(?:describ(?:e|ing)|caption|analy[sz]e|summari[sz]e|label|tag|classify|categori[sz]e|identify"
    rf"|explain(?= {THE_PHOTO})|(?:what can you )?tell me (?:more |something )?about"
    r"|(?:write|give|generate|create|provide)(?: \w+){0,3} (?:caption|description|summary|alt text)(?: of| for)?))"
)
REQUEST = rf"(?:{BEFORE_CLAUSE}|{BEFORE_NOUN}|{BEFORE_LOCATED_NOUN}|{BEFORE_PHOTO}|{LEAD_IN}count)"

# These are yes/no questions: "Can you tell the grass is wet?", "Would you classify this as a car?"
NOUN_PHRASE = rf"(?:all )?(?P<noun>(?:the|this|that|these|those|his|her|its|their)\b(?!.*\b(?:{AUXILIARY}|as)\b).*?)"
PLURAL_PATTERN = re.compile(r"(?:(?! (?:of|in|on|at|to|by|for|with) ).)*(?:[^siu']s|people|th[eo]se)\b", re.I)
# "Know", "give" and "find" ask for an attribute, but not in "Do you know this man?" or "Can you find the ball?"
ATTRIBUTE = r"(?:the (?:\w+ )?(?:colou?r|number|name|type|kind|breed|age)s? of \w|(?:his|her|its|their) (?:age|name))"
STATEMENT = r"(?=(?:the|there|this|that|it|he|she|they)\b)"
TRUE_OR_FALSE = rf"(?:true or false|yes or no)\W+{STATEMENT}"
BEFORE_STATEMENT = (
    rf"(?:{BEFORE_CLAUSE} (?:if|whether) |{TRUE_OR_FALSE}"
    rf"|(?:{LEAD_IN}(?:confirm|verify)|would you say|is it true) (?:that )?{STATEMENT})"
)
WHOLE_PHOTO = rf"(?:this|that|it|{THE_PHOTO}|(?:the|this) scene)"
WHOLE_VIEW = r"(?:what|everything) you (?:can )?see"
MANNER = rf"(?:in (?:\w+ ){{0,2}}(?:detail|words?|sentences?)|briefly|(?:for|to) me|here|in {THE_PHOTO})"

# The first pattern that matches the whole sentence applies. {be} is the form of "be" that agrees with {noun}.
RULES = [
    (re.compile(pattern, re.I | re.S), template)
    for pattern, template in (
        (
            rf"(?:{BEFORE_PHOTO}(?: {WHOLE_PHOTO})?|{BEFORE_CLAUSE} {WHOLE_VIEW})(?: {MANNER})*\W*",
            "What is in this photo?",
        ),
        (rf"{BEFORE_CLAUSE}(?:[,:]?\s+(?={QUESTION_WORD}\s)|[,:]\s*(?={AUXILIARY}\s))(?P<rest>.+)", "{rest}"),
        (rf"{BEFORE_STATEMENT}(?P<noun>.+?) (?P<verb>{AUXILIARY}) (?P<rest>.*)", "{verb} {noun} {rest}"),
        (rf"{BEFORE_STATEMENT}(?P<noun>.+?)(?:'s|(?<=there)s) (?P<rest>.*)", "is {noun} {rest}"),
        (rf"{TRUE_OR_FALSE}(?P<rest>.+)", "{rest}"),
        (
            rf"{LEAD_IN}count (?:how many |(?:the )?(?:total )?number of |(?:all )?(?:of )?(?:(?:the|these|those) )?)"
            r"(?!(?:of|to|how|them|me|on)\b)(?P<noun>\w.*?)\W*",
            "How many {noun}?",
        ),
        (rf"{LEAD_IN}(?:know|recogni[sz]e|tell me) (?:the|this|that) (?P<noun>{CATEGORY})\W*", "What {noun} is this?"),
        (rf"{LEAD_IN}recogni[sz]e (?:this|that)\W*", "What is this?"),
        (rf"(?:{BEFORE_NOUN}|{BEFORE_ATTRIBUTE}(?= {ATTRIBUTE})) {NOUN_PHRASE}\W*", "What {be} {noun}?"),
        (rf"{BEFORE_LOCATED_NOUN} {NOUN_PHRASE}\W*", "Where {be} {noun}?"),
    )
]


def convert_indirect_question(sentence: str) -> str:
    for pattern, template in RULES:
        if match := pattern.fullmatch(sentence):
            groups = match.groupdict()
            return template.format(**groups, be="are" if PLURAL_PATTERN.match(groups.get("noun", "")) else "is")
    return sentence
