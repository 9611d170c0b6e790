import pytest
import tfkernels

INFO = tfkernels.build_info()


@pytest.fixture(params=[*INFO["code_paths"], "GPU"])
def put(request):
    """Puts an array where one code path, or the GPU, will compute on it."""
    if request.param == "GPU":
        try:
            device = tfkernels.resolve_device("GPU")
        except tfkernels.DeviceError as error:
            pytest.skip(str(error))
        yield lambda array: tfkernels.to_device(array, device)
    else:
        tfkernels.use_code_path(request.param)
        yield lambda array: array
        tfkernels.use_code_path(INFO["code_path"])
