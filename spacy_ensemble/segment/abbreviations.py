"""The abbreviations of a language, which training inserts into the treebank's sentences."""

import re
from functools import cache

from spacy.util import get_lang_class

ABBREVIATION = re.compile(r"(?:[^\W\d_]+\.)+")
"""Matches letters with a final period, and any internal ones."""
_SUPPLEMENTS = {
    "en": """
        al. appt. approx. apt. Assn. Asst. attn. Ave. avg. Blvd. ca. Capt. cf. ch. Ch. chap. Cmdr.
        Col. Cpl. dept. Dept. Det. Drs. ed. eds. eq. Eq. Eqs. esp. Esq. etc. excl. ext. fig. Fig.
        figs. Figs. Fr. ft. Ft. govt. Hon. hr. hrs. ibid. incl. Insp. lb. lbs. Lt. Maj. misc. No.
        Nos. oz. para. pp. Pres. Pvt. Rd. ref. Ref. resp. Sec. Sgt. sq. Sr. Ste. Supt. tbsp. tel.
        Tel. tsp. U.K. U.N. U.S. U.S.A. Univ. viz. vol. Vol. vols. yrs.
    """
}
"""Common abbreviations that spaCy's lists lack."""


@cache
def get_abbreviations(lang: str) -> tuple[str, ...]:
    """Return the abbreviations of `lang` that have several letters, each with its period."""
    exceptions = get_lang_class(lang or "xx").Defaults.tokenizer_exceptions
    forms = {form for form in exceptions if len(form) > 2 and ABBREVIATION.fullmatch(form)}
    return tuple(sorted(forms.union(_SUPPLEMENTS.get(lang, "").split())))
