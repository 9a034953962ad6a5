"""Texts as words, clauses and sentences, and what raygen knows of each language."""
