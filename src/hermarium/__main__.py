from hermarium.cli import main

main(prog_name="hermarium")
