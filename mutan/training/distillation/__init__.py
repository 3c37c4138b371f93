"""`mutan distil`: pseudo-label crops with the teacher, and train the student on them."""
