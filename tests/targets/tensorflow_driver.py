"""Uses TensorFlow and Keras, with the protocol of driver.py."""

from collections import Counter
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.tsl.profiler.protobuf import xplane_pb2

from driver import repeat, serve

WIDTH = 16
SPEC = tf.TensorSpec([None, None], tf.float32)


class Scorer(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(tf.ones([WIDTH, WIDTH]))

    def eager(self, x):
        return tf.nn.softmax(tf.tanh(tf.matmul(x, self.weights)), name="scores")

    @tf.function(input_signature=[SPEC])
    def score(self, x):
        return self.eager(x)

    @tf.function(input_signature=[SPEC])
    def rank(self, x):
        return tf.nn.top_k(tf.matmul(self.score(x), self.weights)).values


class Classifier(keras.Model):
    def __init__(self):
        super().__init__()
        self.body = keras.Sequential([keras.layers.Dense(WIDTH, "relu"), keras.layers.Dense(4)])

    def call(self, x):
        return self.body(x)


class Looping(tf.Module):
    @tf.function(input_signature=[tf.TensorSpec([1], tf.int32)])
    def look_up(self, index):
        table = tf.range(8.0)
        for _ in tf.range(index[0] + 3):
            table = tf.tanh(table)
        return tf.gather(table, index)


scorer = Scorer()
classifier = Classifier()
classifier(tf.ones([1, WIDTH]))
models = {"eager": scorer.eager, "score": scorer.score, "rank": scorer.rank, "keras": classifier}


def ones(batch, width):
    return np.ones((int(batch), int(width)), np.float32)


def run(name, count, batch, width):
    return repeat(count, batch, models[name], tf.constant(ones(batch, width)))


def call_scaler(count):
    """Calls an object that is no model."""
    return repeat(count, 1, type("Scaler", (), {"__call__": lambda _, x: x * 2})(), 1)


def run_array(name, count, batch, width):
    return repeat(count, batch, models[name], ones(batch, width))


def predict(rows, batch):
    classifier.predict(ones(rows, WIDTH), batch_size=int(batch), verbose=0)


def build_functional():
    inputs = keras.Input([WIDTH])
    models["functional"] = keras.Model(inputs, classifier(inputs))


def run_session(count, batch, width):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32)
        y = tf.matmul(x, tf.ones([WIDTH, WIDTH]))
        return repeat(count, batch, session.run, y, {x: ones(batch, width)})


def save(path):
    tf.saved_model.save(scorer, path, signatures=scorer.score)


def load(path):
    models["loaded"] = tf.saved_model.load(path)
    models["restored"] = models["loaded"].rank
    models["signature"] = models["loaded"].signatures["serving_default"]


def convert(path):
    """Writes a LiteRT model with a loop, which fails for an index past 7."""
    module = Looping()
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [module.look_up.get_concrete_function()], module
    )
    Path(path).write_bytes(converter.convert())


def profile(name, count, batch, width, folder):
    """Runs under TensorFlow's own profiler, and tells which eager operations that has seen."""
    data = tf.constant(ones(batch, width))
    with tf.profiler.experimental.Profile(folder):
        repeat(count, batch, models[name], data)
    space = xplane_pb2.XSpace.FromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes())
    operators = Counter()
    for plane in space.planes:
        for event in (event for line in plane.lines for event in line.events):
            if plane.event_metadata[event.metadata_id].name == "EagerExecute":
                stat = next(
                    each for each in event.stats if plane.stat_metadata[each.metadata_id].name == "eager_op"
                )
                operators[stat.str_value or plane.stat_metadata[stat.ref_value].name] += 1
    return {"operators": operators}


serve(run, call_scaler, run_array, predict, build_functional, run_session, save, load, convert, profile)
