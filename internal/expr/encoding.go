package expr

import (
	"crypto/md5" //nolint:gosec // for surrogate keys, not for security
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"

	"edk/internal/column"
)

func encodingFunctions() []*function {
	return []*function{
		defineFunction("sha256(s)", "The SHA-256 of a string or bytes, in hexadecimal.", `sha256("abc").substring(0, 8)`, `"ba7816bf"`, fn1(formatSHA256[string]), fn1(formatSHA256[binary])),
		defineFunction("md5(s)", "The MD5 of a string or bytes, in hexadecimal.", `left(md5("abc"), 8)`, `"90015098"`,
			fn1(formatMD5[string]).markInfallible(), fn1(formatMD5[binary]).markInfallible()),
		defineFunction("base64.encode(b)", "Bytes, or the UTF-8 of a string, in padded base64.", `base64.encode(b"hi")`, `"aGk="`,
			fn1(encodeBase64[binary]).markInfallible(), fn1(encodeBase64[string]).markInfallible()),
		defineFunction("base64.decode(s)", "Bytes from base64, with or without padding.", `string(base64.decode("aGk"))`, `"hi"`,
			newOverload(param{kind: column.Bytes}, fn1(decodeBase64).kernelFunc, param{kind: column.String})),
	}
}

func (k *kernelContext) writeDigest(digest []byte) stringEnd {
	k.chargeCost(1, hex.EncodedLen(len(digest)))
	return k.finishString(hex.AppendEncode(k.out.Bytes, digest))
}

func formatSHA256[T ~string](k *kernelContext, s T) stringEnd {
	digest := sha256.Sum256(bytesOf(string(s)))
	return k.writeDigest(digest[:])
}

func formatMD5[T ~string](k *kernelContext, s T) stringEnd {
	digest := md5.Sum(bytesOf(string(s))) //nolint:gosec // as at the import
	return k.writeDigest(digest[:])
}

func encodeBase64[T ~string](k *kernelContext, s T) stringEnd {
	return k.finishString(base64.StdEncoding.AppendEncode(k.out.Bytes, bytesOf(string(s))))
}

func decodeBase64(k *kernelContext, s string) stringEnd {
	encoding := base64.RawStdEncoding
	if strings.Contains(s, "=") {
		encoding = base64.StdEncoding
	}
	decoded, err := encoding.AppendDecode(k.out.Bytes, bytesOf(s))
	if err != nil {
		k.failf("cannot decode %s: %w", quote(s), err)
	}
	return k.finishString(decoded)
}
