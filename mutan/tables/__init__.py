"""Tables of questions in CSV or JSON Lines. docs/tables.md gives the formats."""
