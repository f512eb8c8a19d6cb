"""Matching of a submitted file to the student whom its name, or its directory's name, contains."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from gdexplorer.homework.assignments.roster import Student, fold_file_name

_WORD = re.compile(r"\d+|[^\W\d_]+")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ACCENTS = re.compile("[\u0300-\u036f]")


class StudentMatcher:
    """Finds names as learning platforms write them: lovelaceada_17_hw2.csv for Ada Lovelace."""

    def __init__(self, students: Sequence[Student]) -> None:
        self._by_stem = {student.stem: student for student in students}
        self._by_folded_stem = {fold_file_name(student.stem): student for student in students}
        as_written: dict[str, list[Student]] = defaultdict(list)
        rotated: dict[str, list[Student]] = defaultdict(list)  # such as with the family name first
        for student in students:
            words = _split_words(student.name)
            for each in (words, _split_words(student.stem)):
                as_written[_join_words(each)].append(student)
            for first in range(1, len(words)):
                if not words[first].isdigit():  # hw1_student7 is not Student 1
                    rotated[_join_words(words[first:] + words[:first])].append(student)
        self._by_letters = {**rotated, **as_written}

    def find_students(self, relative_path: str) -> list[Student]:
        """Return the best matches: none, one, or several that the path does not distinguish."""
        path = PurePosixPath(relative_path)
        parts = [
            *path.parent.parts,
            path.stem,
        ]  # a directory for each student outranks a file's name
        for part in parts:
            if student := self._by_stem.get(part) or self._by_folded_stem.get(fold_file_name(part)):
                return [student]
            if students := self._find_in_words(_split_words(part)):
                return students
        return []

    def _find_in_words(self, words: list[str]) -> list[Student]:
        """Return the students whose names are runs of `words`, unless within a longer match."""
        spans = [
            (first, end)
            for first in range(len(words))
            for end in range(first + 1, len(words) + 1)
            if _join_words(words[first:end]) in self._by_letters
        ]
        longest = [
            span
            for span in spans
            if not any(
                other != span and other[0] <= span[0] and span[1] <= other[1] for other in spans
            )
        ]
        matches = (self._by_letters[_join_words(words[first:end])] for first, end in longest)
        return list(dict.fromkeys(student for each in matches for student in each))


def _join_words(words: list[str]) -> str:
    """Run words together, but keep numbers apart, so that 1 and 2 never read as 12."""
    return "".join(f"{word} " if word.isdigit() else word for word in words)


def _split_words(text: str) -> list[str]:
    """Return the runs of letters and of digits, without case or accents."""
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return _WORD.findall(_CAMEL_CASE_BOUNDARY.sub(" ", text).casefold())
