name: hermarium-capture
version: "1"
kind: standalone
description: Records model calls, chat messages and files for Hermarium. It changes nothing that Hermes sends.
