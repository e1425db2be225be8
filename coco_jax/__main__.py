from coco_jax import cli

if __name__ == "__main__":
    cli.main()
