from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="cganuc-tf",
    version="0.5.0",
    description="Predictive distributions and uncertainty from a conditional GAN (cGAN-UC)",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.14,<3.15",  # TensorFlow has no build for Python 3.15
    # Users have their own components/ and pipelines/, so ours install inside the package.
    packages=[*find_packages(include=["cganuc_tf*"]), "cganuc_tf.components", "cganuc_tf.pipelines"],
    package_dir={
        "cganuc_tf": "cganuc_tf",
        "cganuc_tf.components": "components",
        "cganuc_tf.pipelines": "pipelines",
    },
    package_data={"cganuc_tf": ["py.typed"], "cganuc_tf.evaluation": ["*.html"]},
    # Each minimum is the release that the tests run on; older ones have not been tried.
    install_requires=[
        "absl-py>=2.5",
        "arch>=9.0",
        "filelock>=4.7",
        "holidays>=0.112",
        "importlib_resources>=7.1",  # TFDS imports it without declaring it
        "jinja2>=3.1",
        "keras>=3.16",
        "matplotlib>=3.11",
        "numpy>=2.5,<2.6",  # TensorFlow 2.22 crashes on import with NumPy 2.6
        "openpyxl>=3.1",
        "pandas>=3.1",
        "pillow>=13.1",
        "pyarrow>=27",
        "rich>=15",
        "scikit-learn>=1.10",
        "scipy>=1.18",
        "setuptools>=84",  # TensorFlow Probability imports its distutils
        "tensorboard>=2.22",
        "tensorflow>=2.22",
        "tensorflow-datasets>=4.9.10",
        "tensorflow-probability>=0.25",
        "tf-keras>=2.22",
        "tqdm>=4.70",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]>=2.22; sys_platform == 'linux'"],  # the CUDA wheels exist only for Linux
        "kubeflow": ["kfp>=2.18.2"],
        "pretrained": ["huggingface-hub>=2.9", "keras-hub>=0.34.1", "safetensors>=0.8"],
        "dev": ["hypothesis", "mypy", "pytest", "pytest-xdist", "ruff", "scoringrules"],
    },
    entry_points={"console_scripts": ["cganuc = cganuc_tf.pipelines.cli:main"]},
)
