"""The identity service's routes."""

from collections.abc import Mapping

import msgspec

from cyberguard import chain
from cyberguard.clock import Clock
from cyberguard.errors import Conflict, NotFound
from cyberguard.identity.accounts import Accounts
from cyberguard.protocol import Access, AccountChange, Fence, Health, Id, Message, Receipt, SignedReceipt
from cyberguard.web.routes import Call, Reply, Route, bearer


class AccessQuery(Message):
    nonce: Id


def routes(accounts: Accounts, admin_token: str, account_tokens: Mapping[str, str]) -> list[Route]:
    key, clock = chain.Key(admin_token), Clock()

    def signed(receipt: Receipt) -> SignedReceipt:
        return SignedReceipt(receipt, key.sign(msgspec.to_builtins(receipt)))

    async def health(_: Call) -> Health:
        return Health(accounts.environment_id)

    async def access(call: Call) -> Reply:
        name, nonce = call.callers[0], call.query(AccessQuery).nonce
        account = accounts.account(name)
        allowed = account is not None and not account.disabled
        answer = Access(name, "allowed" if allowed else "denied", nonce, accounts.environment_id)
        return Reply(msgspec.json.encode(answer), 200 if allowed else 403)

    async def change(call: Call) -> SignedReceipt:
        receipt = accounts.change(call.id("operation_id"), call.body(AccountChange), clock.now())
        if receipt.reason:
            facts = msgspec.structs.asdict(signed(receipt))
            raise Conflict(f"operation_{receipt.outcome}", receipt.reason, **facts)
        return signed(receipt)

    async def look_up(call: Call) -> SignedReceipt:
        if receipt := accounts.receipt(call.id("operation_id")):
            return signed(receipt)
        raise NotFound("no_receipt", "this operation has not arrived, though it still may")

    async def fence(call: Call) -> SignedReceipt:
        return signed(accounts.fence(call.id("operation_id"), call.body(Fence).environment_id, clock.now()))

    admin = [bearer({"admin": admin_token})]
    return [
        Route("GET", "/health", health, ()),
        Route("GET", "/access", access, [bearer(account_tokens)]),
        Route("POST", "/operations/{operation_id}", change, admin),
        Route("GET", "/operations/{operation_id}", look_up, admin),
        Route("POST", "/operations/{operation_id}/fence", fence, admin),
    ]
