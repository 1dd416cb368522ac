from earsight.cli import main

main()
