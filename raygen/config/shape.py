"""How a shop's export spreads a product over several rows, and an attribute over two columns."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from raygen.section import Section


class Variants(Section):
    """Which rows continue a product, and do not describe one of their own."""

    product_columns: list[str] = Field(min_length=1)  # a continuation row leaves all these empty
    key: list[str] = Field(default=[])  # identifies a product; without it, the row above counts
    parent: str | None = None  # holds the product's key, if continuation rows have their own
    options: list[str] = Field(default=[])  # columns whose values are listed over all the rows

    @field_validator("key", "product_columns", "options", mode="before")
    @classmethod
    def _accept_a_single_name(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else [] if value is None else value

    @model_validator(mode="after")
    def _require_a_key_for_the_parent(self) -> Self:
        if self.parent and not self.key:
            raise ValueError("`parent` needs `key`, the column that it refers to")
        return self


class TableShape(Section):
    """By default a table is flat: each row is a product, and each column an attribute."""

    variants: Variants | None = None
    pairs: dict[str, str] = Field(default={})  # a column of attributes' names, to that of values

    @property
    def is_flat(self) -> bool:
        return self.variants is None and not self.pairs
