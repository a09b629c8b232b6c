"""A training loop for any PyTorch model. Nothing here knows about speech.

Describe the model, its batches and its losses `Task`, and pass that to `Run.fit`.
"""

from fastspeech.engine.run import Loop, Outcome, Run
from fastspeech.engine.task import Phase, Task, Validation
