"""Regular expression fragments that several rules share."""

AUXILIARY = r"(?:is|are|am|was|were|do|does|did|can|could|will|would|should|has|have)"
QUESTION_WORD = r"(?:what|which|where|who|whose|why|when|how)(?:'?s)?"
PHOTO = r"(?:photo(?:graph)?|picture|pic|image|screenshot)"
THE_PHOTO = rf"(?:(?:the|this|my) (?:attached |given |uploaded |following )?{PHOTO})"
CATEGORY = r"(?:animal|bird|insect|breed|plant|flower|tree|food|dish|fruit|vegetable|object|tool|vehicle|room|sport)"
