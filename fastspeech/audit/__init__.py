"""The audit, which finds a corpus's faults before training. It does not import torch."""

from fastspeech.audit.findings import Finding, examine
from fastspeech.audit.writing import write_audit
