package demo;

import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.types.Shape;
import ai.djl.repository.zoo.Criteria;
import ai.djl.repository.zoo.ModelZoo;
import ai.djl.repository.zoo.ZooModel;
import ai.djl.translate.NoBatchifyTranslator;
import ai.djl.translate.TranslatorContext;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.tensorflow.Graph;
import org.tensorflow.Result;
import org.tensorflow.SavedModelBundle;
import org.tensorflow.Session;
import org.tensorflow.SessionFunction;
import org.tensorflow.Signature;
import org.tensorflow.ndarray.StdArrays;
import org.tensorflow.op.Ops;
import org.tensorflow.types.TFloat32;

/** Each library as its users call it. Every model maps x[batch, 16] to y[batch, 16]. */
final class Libraries {
  static Driver.Model load(String library, String path) throws Exception {
    return switch (library) {
      case "onnxruntime" -> new OrtModel(path);
      case "tensorflow" -> new TensorFlowModel(path);
      case "djl-onnx" -> new DjlModel("OnnxRuntime", path);
      case "djl-pytorch" -> new DjlModel("PyTorch", path);
      default -> throw new IllegalArgumentException(library);
    };
  }

  static final class OrtModel implements Driver.Model {
    private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
    private final OrtSession session;

    OrtModel(String path) throws OrtException {
      OrtSession.SessionOptions options = new OrtSession.SessionOptions();
      options.setIntraOpNumThreads(1);
      session = environment.createSession(path, options);
    }

    /** An input of width 1 gets a wrong name, which the Java layer refuses before any native call. */
    @Override
    public float run(float[][] input) throws OrtException {
      try (OnnxTensor tensor = OnnxTensor.createTensor(environment, input);
          OrtSession.Result result = session.run(Map.of(input[0].length == 1 ? "wrong" : "x", tensor))) {
        return ((float[][]) result.get(0).getValue())[0][0];
      }
    }

    @Override
    public void close() {
      try {
        session.close();
      } catch (OrtException error) {
        throw new AssertionError(error);
      }
    }
  }

  static final class TensorFlowModel implements Driver.Model {
    private final SavedModelBundle bundle;

    TensorFlowModel(String path) {
      bundle = SavedModelBundle.load(path, SavedModelBundle.DEFAULT_TAG);
    }

    /** Runs the graph's initializer and its saver, neither of which is an inference. */
    static void export(String path) throws Exception {
      try (Graph graph = new Graph();
          Session session = new Session(graph)) {
        Ops ops = Ops.create(graph);
        var x = ops.withName("x").placeholder(TFloat32.class);
        var weights = ops.variable(ops.withInitScope().ones(ops.withInitScope().constant(new long[] {16, 16}), TFloat32.class));
        var y = ops.withName("y").linalg.matMul(x, weights);
        session.initialize();
        SessionFunction.create(Signature.builder().input("x", x).output("y", y).build(), session).save(path);
      }
    }

    @Override
    public float run(float[][] input) {
      try (TFloat32 tensor = TFloat32.tensorOf(StdArrays.ndCopyOf(input));
          Result result = bundle.session().runner().feed("x", tensor).fetch("y").run()) {
        return ((TFloat32) result.get(0)).getFloat(0, 0);
      }
    }

    @Override
    public void close() {
      bundle.close();
    }
  }

  /** It has no batchifier, so a prediction makes one engine run for each item. */
  static final class DjlModel implements Driver.Model, NoBatchifyTranslator<float[], Float> {
    private final ZooModel<float[], Float> model;

    DjlModel(String engine, String path) throws Exception {
      Criteria<float[], Float> criteria =
          Criteria.builder().setTypes(float[].class, Float.class).optModelPath(Path.of(path)).optEngine(engine).optTranslator(this).build();
      model = engine.equals("PyTorch") ? criteria.loadModel() : ModelZoo.loadModel(criteria);
    }

    /** Takes a known time, and lets a virtual thread change its carrier. */
    @Override
    public NDList processInput(TranslatorContext context, float[] item) {
      Subject.sleeps(0);
      return new NDList(context.getNDManager().create(item, new Shape(1, item.length)));
    }

    @Override
    public Float processOutput(TranslatorContext context, NDList output) {
      return output.get(0).toFloatArray()[0];
    }

    @Override
    public float run(float[][] input) throws Exception {
      try (Predictor<float[], Float> predictor = model.newPredictor()) {
        return input.length == 1 ? predictor.predict(input[0]) : predictor.batchPredict(List.of(input)).get(0);
      }
    }

    @Override
    public void close() {
      model.close();
    }
  }
}
