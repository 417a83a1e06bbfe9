"""Made-up cron runs and memory writes."""

from hermarium.harnesses.hermes.synthetic_state import cron_session_id, record_run, remember


def run_job(hermes, job, reply="All fine.", *, script=False, **outcome):
    """Returns its session."""
    hermes.now += 60
    began, session = hermes.now, None
    if not script:
        session = hermes.session("cron", id=cron_session_id(hermes, job), title=f"{job} · {began}", actual_cost_usd=1)
        hermes.turn(session, "Do the job.", reply)
    hermes.now += 1
    record_run(hermes, job, began, reply, **outcome)
    return session


def tell(hermes, session, said, tool="memory", **arguments):
    hermes.row(session, "user", said, after=200)
    remember(hermes, session, tool, arguments)
    hermes.row(session, "assistant", "Noted.", finish_reason="stop")
