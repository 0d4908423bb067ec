from cyberguard.cli import main

main(prog_name="cyberguard")
