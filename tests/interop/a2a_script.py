"""What the scripted A2A agent does, under either SDK. It goes by the first line that it is sent."""

import asyncio


async def act(text, updater, part):
    order = text.splitlines()[0]
    print(order, flush=True)
    if order == "Repeat":
        print(text, flush=True)
    await updater.start_work()
    if order == "Fail":
        await updater.failed(updater.new_agent_message([part("I can't.")]))
    elif order == "Ask":
        await updater.requires_input(updater.new_agent_message([part("In which language?")]))
    elif order == "Dawdle":
        await asyncio.sleep(600)
    else:
        for index, piece in enumerate([order[:2], order[2:]]):
            await updater.add_artifact([part(piece.upper())], artifact_id="answer", append=index > 0)
        await updater.complete()
