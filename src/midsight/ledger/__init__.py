"""Answers with citations from a Beancount ledger, and reconciliation of bank statements."""

from midsight.core.errors import needs_extra

with needs_extra("ledger"):
    from midsight.ledger.answer import LedgerAnswer
    from midsight.ledger.api import Ledger, open_ledger
    from midsight.ledger.reconcile import Reconciliation
    from midsight.ledger.statement import Statement, read_statement

__all__ = ["Ledger", "LedgerAnswer", "Reconciliation", "Statement", "open_ledger", "read_statement"]
