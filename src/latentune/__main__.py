from latentune.cli import main

main()
