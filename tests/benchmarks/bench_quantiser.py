"""Error on unseen rows. Targets: half that of plain rounding; at 16 bits, a tenth of hls4ml's and no outliers."""

import numpy as np
from common import case, real, table

import neuroloom
from neuroloom.golden.accuracy import relative_error
from neuroloom.golden.evaluate import evaluate
from neuroloom.golden.quantise.quantiser import Quantiser, Widths


def plain_rounding(network, calibration, rows, bits):
    """Round to nearest with a power-of-two scale per layer. Biases and the final outputs stay exact."""

    def snap(values, seen):
        signed = int(seen.min() < 0)
        top = 2 ** (bits - signed) - 1
        step = 2.0 ** np.ceil(np.log2(np.abs(seen).max() / top))
        return np.clip(np.rint(values / step), -(top + 1) * signed, top) * step

    for layer, seen in zip(network.layers, network.trace(calibration)[0], strict=False):
        rows = layer.outputs(snap(rows, seen) @ snap(layer.weights, layer.weights).T + layer.bias)
    return rows * network.gain + network.shift


def ours(network, calibration, rows, bits):
    design = Quantiser(network, calibration)(Widths.uniform(network, bits, bits)).design
    return design.output.decode(evaluate(design, design.input.encode(rows)))


def against_plain():
    for name in ("digits", "gesture", "ad01", "sigmoid"):
        network, rows = case(name)
        calibration, unseen = np.split(rows, [len(rows) * 2 // 3])
        row = {"network": name}
        for bits in (4, 6, 8):
            errors = [
                relative_error(way(network, calibration, unseen, bits), network(unseen))
                for way in (ours, plain_rounding)
            ]
            row[f"{bits} bits: ours / plain"] = f"{errors[0]:.3g} / {errors[1]:.3g} = {errors[0] / errors[1]:.2f}"
        yield row


def hls4ml_default(network, rows, folder):
    import hls4ml
    import keras

    model = keras.Sequential([keras.Input((network.input_count,))])
    for layer in network.layers:
        model.add(keras.layers.Dense(layer.size, layer.reduction or layer.function.kind))
        model.layers[-1].set_weights([layer.weights.T, layer.bias])
    config = hls4ml.utils.config_from_keras_model(model)
    converted = hls4ml.converters.convert_from_keras_model(
        model, hls_config=config, output_dir=str(folder), backend="Vitis"
    )
    converted.compile()
    return converted.predict(np.ascontiguousarray(rows))


def against_hls4ml(folder):
    rows = case("jet")[1]
    for output in ("scores", "values"):
        network = neuroloom.load_model(real("models/three_layer_keras.onnx")).with_output(output)
        results = {
            "neuroloom": ours(network, rows[:2000], rows[2000:], 16),
            "hls4ml": hls4ml_default(network, rows[2000:], folder / output),
        }
        for tool, outputs in results.items():
            exact = network(rows[2000:])
            yield {
                "output": output,
                "tool": tool,
                "error": relative_error(outputs, exact),
                "largest miss": float(np.abs(outputs - exact).max()),
            }


def main(folder):
    table("Error against plain rounding", against_plain())
    table("Jet tagger at 16 bits, on 2,000 rows of N(0, 1)", list(against_hls4ml(folder)))
