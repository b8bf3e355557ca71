-- The kernels of TensorFlow's convolutions. It states the op on the kernel.
-- @materialize if trace_id IN (SELECT trace_id FROM traces WHERE framework = 'tensorflow')
SELECT trace_id, id, true AS in_convolution
FROM events
SEMI JOIN (SELECT trace_id FROM traces WHERE framework = 'tensorflow') USING (trace_id)
WHERE category = 'kernel' AND (contains(args, ':Conv2D') OR contains(args, ':Conv3D') OR contains(args, ':DepthwiseConv'))
