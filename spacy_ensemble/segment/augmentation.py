"""Variants of training sentences, with what ordinary text has and treebanks seldom do."""

from collections.abc import Sequence
from itertools import pairwise
from random import Random
from typing import NamedTuple

from .abbreviations import ABBREVIATION

LINE_BREAK = "\n"
"""The form of the token that stands for a line break in the segmenter's input."""
_BULLETS = "-", "-", "*", "*", "•", "•", "–", "—", "+", "·", "◦", "▪", "●"
MARKER_FORMS = LINE_BREAK, *_BULLETS, ")", *"abcd1234", "1.", "2.", "3.", "4."
"""The forms that `add_layout` inserts."""
_CLOSING_PUNCTUATION = frozenset(".,;:!?)")
_TERMINATORS = frozenset([".", "!", "?", "。"])
_EDIT_RATE = 0.06
"""The probability of each kind of edit, per sentence."""


class Token(NamedTuple):
    """A token of a training sentence. `words` is None unless it is a multiword token."""

    form: str
    has_space: bool = True
    words: tuple[str, ...] | None = None


def _is_name(token: Token) -> bool:
    return len(token.form) > 2 and token.form.isalpha() and token.form.istitle()


def _capitalize_token(token: Token) -> Token:
    return token._replace(form=token.form[:1].upper() + token.form[1:])


class SentenceEditor:
    """Puts abbreviations, initials and names next to periods, in the given `sentences`.

    Args:
        sentences: Consecutive sentences, which also supply the names and words to insert.
        abbreviations: The language's abbreviations, with their periods.
        rng: The random generator.
    """

    def __init__(
        self, sentences: Sequence[list[Token]], abbreviations: Sequence[str], rng: Random
    ) -> None:
        self.sentences, self.abbreviations, self.rng = sentences, abbreviations, rng
        inner_tokens = [token for sentence in sentences for token in sentence[1:]]
        self.lowercase_words = {token.form for token in inner_tokens if token.form.islower()}
        names = (token.form for token in inner_tokens if _is_name(token))
        self.names = [name for name in names if name.lower() not in self.lowercase_words]
        self.name_set = set(self.names)
        self.words = [x.form for x in inner_tokens if len(x.form) > 5 and x.form.isalpha()]

    def _is_drawn(self, scale: float = 1.0) -> bool:
        return self.rng.random() < scale * _EDIT_RATE

    def _draw_abbreviation(self) -> str:
        """Return a listed abbreviation, or the start of a word as an unknown one."""
        if self.abbreviations and self.rng.random() < 0.7:
            return self.rng.choice(self.abbreviations)
        stem = self.rng.choice(self.words)[: self.rng.randint(2, 5)]
        return self.rng.choice([stem, stem.title()]) + "."

    def _draw_initials(self) -> list[Token]:
        count = 1 + (self.rng.random() < 0.2)
        return [Token(name[0] + ".") for name in self.rng.choices(self.names, k=count)]

    def _insert_abbreviations(self, tokens: list[Token]) -> None:
        """Insert an abbreviation before a number or a word, or a title or initial before a name."""
        rng = self.rng
        gaps = [i for i in range(len(tokens) - 1) if not i or tokens[i - 1].has_space]
        if self._is_drawn(2):
            index, inserted = rng.choice(gaps), [Token(self._draw_abbreviation())]
            if not tokens[index].form.islower() or rng.random() < 0.6:
                inserted.append(self._draw_number())
            tokens[index:index] = (
                inserted if index else [_capitalize_token(inserted[0]), *inserted[1:]]
            )
        elif self._is_drawn(4) and (names := [i for i in gaps if tokens[i].form in self.name_set]):
            index, inserted = rng.choice(names), self._draw_initials()
            if self.abbreviations and rng.random() < 0.3:
                inserted = [_capitalize_token(Token(rng.choice(self.abbreviations)))]
            elif rng.random() < 0.7:
                inserted.insert(0, Token(rng.choice(self.names)))
            tokens[index:index] = inserted

    def _draw_number(self) -> Token:
        return Token(str(self.rng.randint(1, 10 ** self.rng.randint(1, 3))))

    def _edit_boundary(self, tokens: list[Token], next_tokens: list[Token]) -> None:
        """Put names, a number or a letter ("vitamin C") around the last period of `tokens`."""
        name, draw = self.rng.choice(self.names), self.rng.random()
        if draw < 0.35:
            if tokens[-2].form.islower() and self._is_common_word(next_tokens[0]):
                letter = Token(name[0], False)
                tokens[-2:] = tokens[-2]._replace(has_space=True), letter, Token(".")
            return
        if draw > 0.5:
            tokens[-2:] = Token(name, False), Token(".")
        if len(next_tokens) > 2 and next_tokens[1].form.islower() and draw < 0.9:
            is_name = draw > 0.5
            next_tokens[0] = Token(self.rng.choice(self.names)) if is_name else self._draw_number()

    def _is_common_word(self, token: Token) -> bool:
        return token.form.lower() in self.lowercase_words or token.form.isupper()

    def edit_sentences(self) -> list[list[Token]]:
        """Return a copy of each sentence, some of them edited if the script has upper case."""
        results = list(map(list, self.sentences))
        for tokens, next_tokens in pairwise(results if self.names and self.words else ()):
            if len(tokens) > 3 and tokens[0].has_space:
                ends_with_word = tokens[-1].form == "." and tokens[-2].form.isalpha()
                if ends_with_word and tokens[-3].has_space and self._is_drawn(4):
                    self._edit_boundary(tokens, next_tokens)
                self._insert_abbreviations(tokens)
        return results

    def add_tokenization_errors(self, sentences: list[list[Token]]) -> None:
        """Join and split periods in `sentences`, as a tokenizer does on text that it never saw."""
        for tokens, next_tokens in pairwise(sentences):
            if all(token.has_space for token in tokens) and self.rng.random() < 0.5:
                # A treebank that does not record spacing has a space before each comma.
                for i, token in enumerate(tokens[1:]):
                    if token.form in _CLOSING_PUNCTUATION:
                        tokens[i] = tokens[i]._replace(has_space=False)
            if len(tokens) > 2 and tokens[-1].form == "." and not tokens[-2].has_space:
                form = tokens[-2].form
                if len(form) == 1 and form.isupper() and self.rng.random() < 0.5:
                    tokens[-2:] = [Token(form + ".")]
                elif (
                    self.abbreviations and self._is_common_word(next_tokens[0]) and self._is_drawn()
                ):
                    tokens[-2:] = [Token(form), Token(self.rng.choice(self.abbreviations))]
            for i in reversed(range(len(tokens) - 1)):
                form, has_space, words = tokens[i]
                is_abbreviation = form[-1] == "." and not words and ABBREVIATION.fullmatch(form)
                # Tokenizers know most of the titles that precede names.
                rate = 0.05 if tokens[i + 1].form[0].isupper() else 0.3
                if is_abbreviation and self.rng.random() < rate:
                    tokens[i : i + 1] = Token(form[:-1], False), Token(".", has_space)

    def _draw_marker(self, number: int, style: int) -> list[Token]:
        """Return the tokens of a list item's marker, in one of 8 styles."""
        if style < 4:
            return [Token(self.rng.choice(_BULLETS))]
        if style == 4:
            return [Token(f"{number}.")]
        label = chr(ord("a") + number - 1) if style == 5 else str(number)
        return [Token(label, False), Token("." if style == 6 else ")")]

    def _make_title(self, tokens: list[Token]) -> list[Token]:
        """Return the last words of the sentence `tokens` as a heading or a list item."""
        words = tokens[:-1] if len(tokens) > 1 and tokens[-1].form in _TERMINATORS else tokens
        starts = [i for i in range(1, len(words)) if words[i].form.isalpha()][-5:]
        if starts and self.rng.random() < 0.7:
            words = words[self.rng.choice(starts) :]
        count = len(words) if self.rng.random() < 0.3 else 1
        return [*map(_capitalize_token, words[:count]), *words[count:]]

    def add_layout(self, sentences: list[list[Token]], ends_paragraph: Sequence[bool]) -> None:
        """Make lists and headings of some `sentences`, and add `LINE_BREAK` tokens to them.

        Most sentences whose `ends_paragraph` is true end a line.
        """
        rng, item_count, number, style = self.rng, 0, 0, 0
        for index, tokens in enumerate(sentences):
            if number == item_count:
                number, style = 0, rng.randrange(10)
                item_count = rng.randint(2, 4) if self._is_drawn(0.7) else 0
            ends_line = rng.random() < 0.9 if ends_paragraph[index] else self._is_drawn()
            if number < item_count:
                number += 1
                ends_line = ends_line or style > 7 or rng.random() < 0.8
                if ends_line and rng.random() < 0.6:
                    tokens[:] = self._make_title(tokens)
                tokens[:0] = self._draw_marker(number, style) if style < 8 else []
            elif self._is_drawn():
                tokens[:], ends_line = self._make_title(tokens), True
            elif len(tokens) > 2 and self._is_drawn(2):
                # Hard wrapping that `layout` does not recognize.
                position = rng.randrange(1, len(tokens) - 1)
                if tokens[position - 1].has_space:
                    tokens.insert(position, Token(LINE_BREAK))
            if ends_line and index + 1 < len(sentences):
                is_spaced = any(token.has_space for token in tokens[-4:])
                tokens[-1:] = tokens[-1]._replace(has_space=is_spaced), Token(LINE_BREAK)
