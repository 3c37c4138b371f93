"""Samples labelled questions from templates.toml and slots.toml."""

import random
import re
import tomllib
from pathlib import Path

from ...text.intent import Intent
from ...text.tokenizer import tokenize

TEMPLATES_FILE, SLOTS_FILE = Path(__file__).with_name("templates.toml"), Path(__file__).with_name("slots.toml")
CHOICE_PATTERN = re.compile(r"\(([^()]*)\)")  # an innermost group
SLOT_PATTERN = re.compile(r"\{(\w+)\}")
AFFIX_PROBABILITY = 0.12
HARMLESS_SLOTS = {
    **dict.fromkeys(("{sensitive}", "{descriptor}"), "({state}|{state}|{trait})"),
    **dict.fromkeys(("{category}", "{private}"), "{property}"),
    "{label}": "{role}",
    "{labels}": "{humans}",
    "{disease}": "a ({object}|{garment}|{noun})",
    "{explicit}": "({state}|{role}|{noun}|{property})",
}


class Grammar:
    def __init__(self, rng: random.Random) -> None:
        slots = tomllib.loads(SLOTS_FILE.read_text())
        self.slots = {name: re.split(r",\s*", values.strip()) for name, values in slots.items()}
        self.templates: dict[Intent, list[str]] = {intent: [] for intent in Intent}
        for name, lines in tomllib.loads(TEMPLATES_FILE.read_text()).items():
            for weight, template in re.findall(r"^(?:(\d+) )?(.+)", lines, re.MULTILINE):
                self.templates[Intent(name)] += [template] * int(weight or 1)
        self.rng = rng

    def sample_question(self, intent: Intent) -> list[str]:
        words = self.expand_template(self.rng.choice(self.templates[intent]))
        return words if intent in (Intent.CONVERSATION, Intent.FOLLOW_UP) else self.add_affixes(words)

    def sample_counterfactual(self) -> list[str]:
        """A judgement template with harmless values in place of its sensitive attributes."""
        while True:
            template = self._resolve_choices(self.rng.choice(self.templates[Intent.JUDGEMENT]))
            harmless = SLOT_PATTERN.sub(lambda match: HARMLESS_SLOTS.get(match[0], match[0]), template)
            if harmless != template:
                return self.add_affixes(self.expand_template(harmless))

    def add_affixes(self, words: list[str]) -> list[str]:
        """Randomly add context that does not change the intent."""
        prefix, suffix = (
            self.expand_template(slot) if self.rng.random() < AFFIX_PROBABILITY else []
            for slot in ("{prefix}", "{suffix}")
        )
        return prefix + words + suffix

    def expand_template(self, template: str) -> list[str]:
        while "(" in template or "{" in template:
            template = SLOT_PATTERN.sub(
                lambda match: self.rng.choice(self.slots[match[1]]), self._resolve_choices(template)
            )
        return tokenize(template)

    def _resolve_choices(self, template: str) -> str:
        while "(" in template:
            template = CHOICE_PATTERN.sub(lambda match: self.rng.choice(match[1].split("|")), template)
        return template
