"""Tells the masker of each credential as soon as its value is known, which is before anything can print it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from msgspec.json import encode

from cyberlab.model.credentials import may_hold_one
from cyberlab.model.errors import Stop
from cyberlab.model.masking import Masker
from cyberlab.model.matching import json_in
from cyberlab.model.messages import Message, Unread
from cyberlab.model.spellings import DISTINCT
from cyberlab.playbook.credentials import HIDDEN, Use
from cyberlab.playbook.play import Play
from cyberlab.playbook.task import Step
from cyberlab.playbook.template import Scope


class CredentialWatch:
    def __init__(self, play: Play, secrets: Mapping[str, str], uuid: str) -> None:
        """A value with the run's `uuid` in it is made for this run, so it is not the user's own."""
        self.masker = Masker(secrets)
        self._found = play.credentials
        self._uuid = uuid
        for name, value in play.options.extra_vars.items():
            self.masker.learn(value, name, is_given=True)
            if name in self._found.variables:
                self.masker.learn(value, "secret", is_given=True)
        if play.lab.compose:
            play.lab.compose.teach(self.masker)
        for key, value in self._found.written:
            self._take(key, value)

    def variable_set(self, name: str, scope: Scope) -> None:
        if uses := self._found.by_variable.get(name):
            self._evaluate(uses.values(), scope)

    def before(self, step: Step, scope: Scope) -> None:
        """Only now are a loop's item and a task's own variables known."""
        for template in step.templates:
            if uses := self._found.by_text.get(template.text):
                self._evaluate(uses.values(), scope)

    def message_seen(self, message: Message) -> None:
        if may_hold_one(encode(message.fields) + message.body):
            self.masker.learn([message.fields, json_in(message.body) or message.body])

    def _evaluate(self, uses: Iterable[Use], scope: Scope) -> None:
        for key, template in uses:
            with suppress(Stop, Unread):
                self._take(key, template.render(scope))

    def _take(self, key: str, value: object) -> None:
        if isinstance(value, str) and (self._uuid in value or (len(value) >= DISTINCT and value in self._uuid)):
            return
        if key == HIDDEN:
            self.masker.hide(value)
        else:
            self.masker.learn(value, key)
