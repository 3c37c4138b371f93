"""`mutan train --from`: teaches rows to a frozen model as one further rank."""
