name: hermarium-recall
version: "1"
kind: standalone
description: Lets the bot search and read its own history in Hermarium. A chat sees only its own.
