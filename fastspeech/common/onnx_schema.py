"""The few fields of ONNX's format that speaking reads. protobuf keeps the others as they are.

The `onnx` package has them all, but would add 0.4 s to every start and 30 MB to the install.
"""

from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

FLOAT = 1  # a tensor's `data_type`
EXTERNAL = 1  # its `data_location`

# Each field's name, number and type. A star marks a list.
MESSAGES = {
    "ModelProto": "producer_name 2 string, graph 7 GraphProto, "
    "metadata_props 14 *StringStringEntryProto, functions 25 *bytes",
    "GraphProto": "node 1 *NodeProto, initializer 5 *TensorProto, input 11 *ValueInfoProto, "
    "output 12 *ValueInfoProto, sparse_initializer 15 *bytes",
    "NodeProto": "attribute 5 *AttributeProto, domain 7 string",
    "AttributeProto": "t 5 TensorProto, g 6 *bytes, tensors 10 *bytes, graphs 11 *bytes, "
    "sparse_tensor 22 *bytes, sparse_tensors 23 *bytes",
    "TensorProto": "dims 1 *int64, data_type 2 int32, name 8 string, raw_data 9 bytes, "
    "external_data 13 *StringStringEntryProto, data_location 14 int32",
    "StringStringEntryProto": "key 1 string, value 2 string",
    "ValueInfoProto": "name 1 string, type 2 TypeProto",
    "TypeProto": "tensor_type 1 Tensor",
    "Tensor": "shape 2 TensorShapeProto",
    "TensorShapeProto": "dim 1 *Dimension",
    "Dimension": "dim_value 1 int64",
}


def _model_class() -> Any:
    file, kinds = FileDescriptorProto(name="onnx_subset.proto"), FieldDescriptorProto
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, number, kind in map(str.split, fields.split(", ")):
            field = message.field.add(name=field_name, number=int(number))
            field.label = kinds.LABEL_REPEATED if kind[0] == "*" else kinds.LABEL_OPTIONAL
            if (kind := kind.removeprefix("*")) in MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    (pool := descriptor_pool.DescriptorPool()).Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("ModelProto"))


ModelProto = _model_class()
