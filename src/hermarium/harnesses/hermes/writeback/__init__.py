"""The only code that changes Hermes' database. Each change is one short transaction that first checks its premises."""
