from raygen.speakers.replies import Choice, Reply, ReplyFolder
from raygen.storage.location import Location


def test_a_reply_that_was_half_written_is_forgotten_and_the_others_are_found(tmp_path):
    location = Location.of(tmp_path / "new" / "folder")
    reply = Reply(choices=[Choice(text="Café")], usage={"requests": 1})
    for key in ("whole", "half"):
        ReplyFolder(location).keep(key, reply)
    (location / "half").write_bytes((location / "half").read_bytes()[:20])
    folder = ReplyFolder(location)
    assert (folder.find("whole"), folder.find("half"), folder.usage) == (reply, None, reply.usage)
