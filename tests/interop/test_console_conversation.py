"""What the console shows of a run by a scripted model, once a server has its data folder."""

import httpx

from provider import Reply, call, in_turn
from provider_fixtures import EVERY_DIALECT, at, plain_server
from provider_fixtures import provider_fixture as provider_fixture
from sandbox import OSMOS, free_port, is_listening, wait_until

WITH_ITS_MODEL = "With its model"


def signed_in(url, link):
    browser = httpx.Client(base_url=url, headers={"Origin": url}, trust_env=False)
    assert browser.post(link).status_code == 303
    return browser


@at(*EVERY_DIALECT)
def test_a_runs_result_and_calls_are_shown_and_only_the_admin_reads_the_models_conversation(provider):
    sandbox = provider.sandbox
    provider.script = in_turn(call("shop_stock", part="bolts"), Reply("There are **twelve**."))
    provider.write_team("[agents.oncall]\nhuman = true", tools={"shop": plain_server()})
    space = provider.run("Count the bolts.")["space"]
    port = free_port()

    with sandbox.start(OSMOS, "serve", "--listen", f"127.0.0.1:{port}"):
        wait_until(lambda: (sandbox.repo / ".osmos/url").exists() and is_listening(port), "it listens")
        url = f"http://127.0.0.1:{port}"
        admin = signed_in(url, sandbox.admin("console"))
        oncall = signed_in(url, sandbox.admin("console", "--as", "oncall"))
        [done] = sandbox.log("task.done")
        now = admin.get(f"/console/{space}/now").text
        task = admin.get(f"/console/{space}/events/{done['body']['task']}").text
        agent, as_oncall = (it.get(f"/console/{space}/agent?name=ana").text for it in (admin, oncall))

    assert "There are <strong>twelve</strong>." in now
    assert "call shop.stock with part=&quot;bolts&quot;" in task
    assert "It has taken <strong>" in task
    conversation = agent.split(WITH_ITS_MODEL)[1].split("</section>")[0]
    assert conversation.index("There are **twelve**.") < conversation.index("Count the bolts.")
    assert "<strong>twelve</strong>" in as_oncall
    assert WITH_ITS_MODEL not in as_oncall
