"""Splits and backtests of a book file. Nothing is stored."""

from dataclasses import replace
from datetime import date

from insurance_monitor.checks.leakage import check_outcomes
from insurance_monitor.development import develop_book
from insurance_monitor.experience import Experience
from insurance_monitor.locations import locate
from insurance_monitor.modelling.backtest import Backtest, backtest
from insurance_monitor.pipeline.books import OpenBook, Progress, silently
from insurance_monitor.validation.book import BookSplits, By, split_book


def book_splits(book: OpenBook, as_of: date | None, by: By) -> BookSplits:
    settings, experience = book.settings, experience_before_training(book, as_of)
    share_developed = develop_book(experience, settings.development).share_developed
    return split_book(experience, settings.line, by, settings.checks.buffer_months, share_developed)


def book_backtest(book: OpenBook, as_of: date | None, progress: Progress = silently) -> Backtest:
    """No split protects against a feature that holds the outcome, so one that does is the first caution."""
    settings, experience = book.settings, experience_before_training(book, as_of)
    result = backtest(
        experience, settings.line, settings.checks.buffer_months, settings.development, progress
    )
    findings = check_outcomes(experience, experience.as_of, settings.checks.accepted_features)
    leaks = [f"These scores cannot be trusted. {finding.message}" for finding in findings if finding.blocks]
    return replace(result, cautions=leaks + result.cautions)


def experience_before_training(book: OpenBook, as_of: date | None) -> Experience:
    """The book's `.cbm` files need not exist yet."""
    fitted = all(locate(name, book.folder).is_file() for name in book.settings.model.files)
    return replace(book, unfitted=not fitted).experience(as_of)
