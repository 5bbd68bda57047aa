package firn;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.regex.Pattern;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Makes the context for {@link Client.Builder#tls} from PEM files, such as the server reads. */
public final class Pem {
  private static final int MAX_BYTES = 1 << 20;
  private static final char[] NO_PASSWORD = {};

  private Pem() {}

  /** Returns a context that trusts only the authorities in a file. */
  public static SSLContext context(Path authorities) throws IOException, GeneralSecurityException {
    return trusting(authorities, null);
  }

  /** Returns a context that also shows a client certificate. Its key is unencrypted PKCS #8. */
  public static SSLContext context(Path authorities, Path certificate, Path key)
      throws IOException, GeneralSecurityException {
    Certificate[] chain = certificates(certificate);
    byte[] der = blocks(key, "PRIVATE KEY", "; `openssl pkey` converts other keys").get(0);
    PrivateKey privateKey =
        KeyFactory.getInstance(chain[0].getPublicKey().getAlgorithm())
            .generatePrivate(new PKCS8EncodedKeySpec(der));
    KeyStore store = emptyStore();
    store.setKeyEntry("client", privateKey, NO_PASSWORD, chain);
    KeyManagerFactory own = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    own.init(store, NO_PASSWORD);
    return trusting(authorities, own.getKeyManagers());
  }

  private static SSLContext trusting(Path authorities, KeyManager[] own)
      throws IOException, GeneralSecurityException {
    KeyStore store = emptyStore();
    for (Certificate authority : certificates(authorities)) {
      store.setCertificateEntry("authority " + store.size(), authority);
    }
    var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    trust.init(store);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(own, trust.getTrustManagers(), null);
    return context;
  }

  private static KeyStore emptyStore() throws IOException, GeneralSecurityException {
    KeyStore store = KeyStore.getInstance("PKCS12");
    store.load(null, null);
    return store;
  }

  private static Certificate[] certificates(Path file)
      throws IOException, GeneralSecurityException {
    CertificateFactory factory = CertificateFactory.getInstance("X.509");
    List<Certificate> found = new ArrayList<>();
    for (byte[] der : blocks(file, "CERTIFICATE", "")) {
      found.add(factory.generateCertificate(new ByteArrayInputStream(der)));
    }
    return found.toArray(Certificate[]::new);
  }

  /** Java 17 has no reader of PEM keys, nor of a file that holds both a key and certificates. */
  private static List<byte[]> blocks(Path file, String label, String advice) throws IOException {
    if (Files.size(file) > MAX_BYTES) {
      throw new IOException(file + " is over the limit of " + MAX_BYTES + " bytes");
    }
    List<byte[]> blocks =
        Pattern.compile("-----BEGIN " + label + "-----([^-]+)-----END")
            .matcher(Files.readString(file, ISO_8859_1))
            .results()
            .map(block -> Base64.getMimeDecoder().decode(block.group(1)))
            .toList();
    if (blocks.isEmpty()) {
      throw new IOException(file + " has no \"BEGIN " + label + "\" block" + advice);
    }
    return blocks;
  }
}
