"""The `audit` command, which reports the problems of a corpus."""

from fastspeech.cli.application import Job
from fastspeech.cli.outputs import check_folder, check_report
from fastspeech.config.data import AuditConfig


def run(job: Job[AuditConfig]) -> int:
    config = job.config
    check_folder(config.out, config.data)
    check_report(config.out, "clips.jsonl")
    from fastspeech.audit import write_audit
    from fastspeech.preparation import prepare

    data = config.data
    title = data.path.resolve().name if data.path else data.url or "the bundled demo"
    write_audit(prepare(data, strict=False), config.out, title)
    return 0
