# What `make reproduce` and `make test` need, from conda-forge. Activate it, and `make` uses it in place of .venv.
name: apn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch>=2.11
  - torchvision>=0.26
  - distributed>=2025.1
  - filelock>=3.12
  - hypothesis>=6.100
  - ipykernel>=6.17
  - ipywidgets>=7.7
  - jinja2>=3.1
  - joblib>=1.3
  - jupyterlab>=4
  - matplotlib-base>=3.9
  - mistune>=3
  - nbconvert>=7.16
  - nbstripout>=0.7
  - nbval>=0.11
  - numpy>=2.0
  - pandas>=2.2
  - networkx>=3.0
  - papermill>=2.6
  - pillow>=10.1
  - psutil>=5.9
  - pytest>=8
  - pytest-xdist>=3.5
  - safetensors>=0.4
  - scikit-learn>=1.6
  - scipy>=1.13
  - seaborn>=0.13
  - tabulate>=0.9
