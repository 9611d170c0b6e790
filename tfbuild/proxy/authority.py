"""The run's certificate authority, with which the proxy answers for any host."""

import ssl

import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

from tfbuild.util.once import Once


class Authority:
    """Its key is in this process's memory alone."""

    def __init__(self) -> None:
        self._ca = trustme.CA(organization_name="tfbuild")
        self._once = Once()

    def certificate(self) -> bytes:
        """In PEM form."""
        return self._ca.cert_pem.bytes()

    def java_trust_store(self) -> bytes:
        entry = pkcs12.PKCS12Certificate(x509.load_pem_x509_certificate(self.certificate()), b"ca")
        return pkcs12.serialize_java_truststore([entry], NoEncryption())

    def context_for(self, host: str) -> ssl.SSLContext:
        """A server's. Raises ValueError for what is no host name."""

        def make() -> ssl.SSLContext:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self._ca.issue_cert(host).configure_cert(context)
            return context

        return self._once(host, make)
