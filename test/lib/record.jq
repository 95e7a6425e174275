# Views of a record's entries, read with --slurp. They share nothing with `memprofile report`.

def MiB: . * 1048576;
def between($low; $high): type == "number" and . >= $low and . <= $high;
def near($true; $percent): between($true * (1 - $percent / 100); $true * (1 + $percent / 100));

def entries($type): map(select(.type == $type));
def host_of($id): first(entries("node")[] | select(.id == $id).host) // null;

# Every piece of one rank's timeline, in order.
def pieces($rank): [entries("update")[].tracks[] | select(.kind == "rank" and .rank == $rank)];
def points($rank):
    [pieces($rank)[].points[] | {time: .[0], pss: .[1], rss: .[2], quality: .[4]}];

# All but the notes, each with its host.
def incidents:
    . as $record | entries("incident") | map(select(.kind != "note") |
        .node as $id | .host = ($record | host_of($id)));
