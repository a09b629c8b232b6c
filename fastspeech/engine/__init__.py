"""A training loop for any PyTorch model. Nothing here knows about speech.

Describe the model, its batches and its losses as a `Task`, and pass that to `Run.fit`.
"""

from fastspeech.engine.run import Loop as Loop
from fastspeech.engine.run import Outcome as Outcome
from fastspeech.engine.run import Run as Run
from fastspeech.engine.task import Phase as Phase
from fastspeech.engine.task import Task as Task
from fastspeech.engine.task import Validation as Validation
