"""`cyberguard bridge`."""

from datetime import timedelta
from pathlib import Path

from cyberguard import chain
from cyberguard.alerts import MAX_INTAKE
from cyberguard.bridge.forwarder import Forwarder
from cyberguard.bridge.intake import take
from cyberguard.bridge.spool import Spool
from cyberguard.bridge.webhook import Webhook
from cyberguard.clock import Clock
from cyberguard.output import print_line
from cyberguard.protocol import Count, Message, PageSize
from cyberguard.serving import service
from cyberguard.settings import Settings
from cyberguard.web.client import Client
from cyberguard.web.routes import Call, Route, alive, bearer

SECRETS = ("ALERT_TOKEN", "ALERT_HMAC_KEY", "BRIDGE_TOKEN")


class SetAsideQuery(Message):
    before: Count | None = None
    limit: PageSize = 50


@service("bridge", port=8104, secrets=SECRETS)
async def main(settings: Settings) -> list[Route]:
    """Receive Alertmanager and Grafana webhooks, and forward each alert to the gateway."""
    sender = [bearer({"sender": settings.secret("ALERT_TOKEN")})]
    key, token = chain.Key(settings.secret("ALERT_HMAC_KEY")), settings.secret("BRIDGE_TOKEN")
    gateway = Client(settings.origin("GATEWAY_URL"))
    remind_after = timedelta(seconds=settings.seconds("REMINDER_SECONDS", 60))
    spool, clock = Spool(Path(settings.get("DATA_DIR", str)), key), Clock()
    forwarder = Forwarder(spool, gateway, token)

    async def alerts(call: Call) -> object:
        intake = take(spool, call.body(Webhook), clock.now(), remind_after)
        forwarder.wake()
        if left := [each for each in intake.alerts if each.error]:  # no sender reads the reply
            print_line(f"{len(left)} of {len(intake.alerts)} alerts not taken; the first: {left[0].reason!r}")
        if intake.truncated_alerts:
            print_line(
                f"the sender left {intake.truncated_alerts} alerts out of a webhook; raise its max_alerts"
            )
        return intake

    async def status(_: Call) -> object:
        due, forwarded, truncation = spool.last_due(), spool.last_forwarded(), spool.last_truncation()
        return {
            "last_due": due,
            "last_forwarded": forwarded,
            "caught_up": due == forwarded,
            "trouble": forwarder.trouble,
            "truncated_alerts": truncation.total if truncation else 0,
            "last_truncated_at": truncation.at if truncation else None,
        }

    async def set_aside(call: Call) -> object:
        query = call.query(SetAsideQuery)
        return spool.set_aside(query.before, query.limit)

    return [
        Route("GET", "/health", alive, ()),
        Route("POST", "/alerts", alerts, sender, MAX_INTAKE),
        Route("GET", "/status", status, sender),
        Route("GET", "/set-aside", set_aside, sender),
    ]
