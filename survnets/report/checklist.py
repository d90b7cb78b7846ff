"""What TRIPOD+AI asks of a paper, and only its author knows."""

from survnets.report.page import Subject

# By the items' numbers.
_ITEMS = {
    "1-4": "Title, abstract, background and aims, with the intended patients and users",
    "5, 6": "Where and when the data arose, who was eligible, and how they were treated",
    "7": "Any cleaning and checking before this table was made",
    "8, 9": "How and when the outcome and predictors were measured, and any blinding",
    "9a, 12c": "Why these predictors and these models were chosen",
    "10": "How the sample size was arrived at, and why it is enough",
    "11": "Why values are missing, and why any patients were left out beforehand",
    "12d, 23b": "Differences between centres, if there are several",
    "12f, 24": "Any updating of the model that follows from this validation",
    "14": "How fairness was addressed",
    "15": "Any threshold for action, and its grounds",
    "16": "How the development and evaluation data differ",
    "17-19": "Ethics, funding, interests, protocol, registration, sharing, public involvement",
    "20a": "The flow of patients up to this table",
    "20c": "These patients' characteristics beside those in development",
    "22": "How others can get the saved model",
    "23a": "Performance in key subgroups, which by=COLUMN adds",
    "25, 26": "Interpretation and limitations",
    "27": "Use in current care, and next steps",
}
_WITH_VISITS = {
    "8, 9": (
        "How and when the outcome and predictors were measured, what prompted a visit, and any "
        "blinding"
    ),
    "9a, 12c": "Why these predictors, models and landmarks, and this window, were chosen",
    "20a": "The flow of patients up to this table, and from it to the first landmark",
}
_ONLY_FOR_DEVELOPMENT = {"9a, 12c", "15", "22"}
_ONLY_FOR_VALIDATION = {"12f, 24", "20c"}


def remaining_items(subject: Subject) -> dict[str, str]:
    """Say what remains to be written, under the items' numbers."""
    study = subject.study
    skipped = set(_ONLY_FOR_DEVELOPMENT if study.is_external else _ONLY_FOR_VALIDATION)
    if study.is_given or study.recalibrated_from:  # of either kind, or of both
        skipped = set()
    if subject.has_given_folds:
        skipped.add("12d, 23b")
    if study.by is not None:
        skipped.add("23a")
    items = _ITEMS | _WITH_VISITS if study.landmarks else _ITEMS
    return {numbers: text for numbers, text in items.items() if numbers not in skipped}
