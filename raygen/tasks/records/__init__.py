"""Records to text: a row of attributes in, a description that states them all out."""
