"""Cross-lingual transfer: lexicons, translators, word alignment and annotation projection."""
