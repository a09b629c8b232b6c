"""Training for any PyTorch model. Nothing here knows about speech.

Describe what is to be learnt as a `Task`, and give it to `Run.fit`.
"""

from fastspeech.engine.run import Loop as Loop
from fastspeech.engine.run import Outcome as Outcome
from fastspeech.engine.run import Run as Run
from fastspeech.engine.task import Phase as Phase
from fastspeech.engine.task import Task as Task
from fastspeech.engine.task import Validation as Validation
